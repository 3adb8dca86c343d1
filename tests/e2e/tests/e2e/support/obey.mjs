// Calls the function that each line of stdin names, and prints what it gives.
import { createInterface } from "node:readline";

export const [url, token, more] = process.argv.slice(2);
export const headers = { authorization: `Bearer ${token}` };

export async function obey(functions) {
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, args] = JSON.parse(line);
    const patience = setTimeout(() => {
      throw new Error(`${name} did not end`);
    }, 60_000);
    console.log(JSON.stringify((await functions[name](...args)) ?? null));
    clearTimeout(patience);
  }
}
