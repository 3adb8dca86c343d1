import type { Session } from "./session.js";
import type { CommandOutput } from "../types/protocol.js";
export declare class Output {
    #private;
    text: string;
    /**
     * @param {Session} session
     * @param {string} id
     * @param {() => void} onChange
     */
    constructor(session: Session, id: string, onChange: () => void);
    /** @param {CommandOutput} piece */
    take({ offset, text }: CommandOutput): void;
    catchUp(): Promise<void>;
}
