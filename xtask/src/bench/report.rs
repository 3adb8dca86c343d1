//! Prints measurements as Markdown, with the conditions that they were taken under.

use std::env::consts::{ARCH, OS};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use camino::Utf8Path;

use super::contender::BASELINE;
use super::server::Api;
use crate::process;
use crate::workspace::PRODUCT;

/// The most that turnkeep's time may be, as a multiple of its baseline's.
const BASELINE_TARGET: f64 = 1.05;

pub struct Scenario {
    pub name: &'static str,
    pub api: Api,
    pub deltas: usize,
    /// The target for turnkeep's peak memory.
    pub most_mib: f64,
    /// Odd, so that the median is a time that was measured.
    pub rounds: usize,
    /// The most that turnkeep's time may be, as a multiple of each peer's.
    pub targets: &'static [(&'static str, f64)],
}

pub struct Measurement {
    pub contender: &'static str,
    pub version: String,
    /// One for each round, in order.
    pub times: Vec<Duration>,
    pub peak_mib: f64,
}

/// Prints the hardware, and how busy it is.
pub fn print_machine(home: &Utf8Path) {
    let or_unknown = |fact: Option<String>| fact.unwrap_or_else(|| "unknown".into());
    let processor = proc_field("/proc/cpuinfo", "model name")
        .or_else(|| first_line("sysctl", &["-n", "machdep.cpu.brand_string"]));
    let cores = thread::available_parallelism().ok().map(|count| count.to_string());
    let file_system = first_line("findmnt", &["-no", "FSTYPE", "--target", home.as_str()]);
    let load = first_line("uptime", &[]).and_then(|line| Some(line.rsplit_once(": ")?.1.into()));

    println!("- Processor: {}, {} cores", or_unknown(processor), or_unknown(cores));
    println!("- Memory: {}", or_unknown(memory_gib().map(|size| format!("{size:.0} GiB"))));
    println!("- System: {OS} {} on {ARCH}", or_unknown(first_line("uname", &["-r"])));
    println!("- File system of the sessions: {}", or_unknown(file_system));
    println!("- Load average: {}", or_unknown(load));
}

/// One scenario's measurements, then its targets.
pub fn table(scenario: &Scenario, results: &[Measurement]) -> String {
    let mut lines = vec![
        format!(
            "| {}, {} runs | median | middle half | peak memory |",
            scenario.name, scenario.rounds
        ),
        "|---|--:|--:|--:|".into(),
    ];
    lines.extend(results.iter().map(|result| {
        let [low, median, high] = [1, 2, 3].map(|quartile| quartile_ms(result, quartile));
        let (name, version, peak) = (result.contender, &result.version, result.peak_mib);
        format!("| {name} {version} | {median:.1} ms | {low:.1} to {high:.1} ms | {peak:.1} MiB |")
    }));
    lines.push(String::new());

    let find = |name: &str| results.iter().find(|result| result.contender == name);
    if let Some(product) = find(PRODUCT) {
        let baseline = find(BASELINE).map(|_| &(BASELINE, BASELINE_TARGET));
        lines.extend(baseline.into_iter().chain(scenario.targets).map(|(peer, limit)| {
            let outcome = match find(peer) {
                Some(peer) => verdict(median_ratio(product, peer), *limit),
                None => format!("not measured, since {peer} is not at hand"),
            };
            format!("- Time as a multiple of {peer}'s: {outcome}")
        }));
        lines.push(format!(
            "- Peak memory in MiB: {}",
            verdict(product.peak_mib, scenario.most_mib)
        ));
    }
    lines.join("\n")
}

fn quartile_ms(result: &Measurement, which: usize) -> f64 {
    quartile(result.times.iter().map(|time| time.as_secs_f64() * 1000.0).collect(), which)
}

/// Compares within each round, since a shared machine changes its speed from one second to the next.
fn median_ratio(ours: &Measurement, theirs: &Measurement) -> f64 {
    let rounds = ours.times.iter().zip(&theirs.times);
    quartile(rounds.map(|(ours, theirs)| ours.div_duration_f64(*theirs)).collect(), 2)
}

fn quartile(mut values: Vec<f64>, which: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() * which / 4).copied().unwrap_or(f64::NAN)
}

fn verdict(value: f64, limit: f64) -> String {
    format!("{value:.2}, target at most {limit}: {}", if value <= limit { "met" } else { "missed" })
}

fn memory_gib() -> Option<f64> {
    let kib = match proc_field("/proc/meminfo", "MemTotal") {
        Some(total) => total.strip_suffix(" kB")?.parse().ok()?,
        None => first_line("sysctl", &["-n", "hw.memsize"])?.parse::<f64>().ok()? / 1024.0,
    };
    Some(kib / (1024.0 * 1024.0))
}

fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
    Some(value.trim().into())
}

fn first_line(program: &str, args: &[&str]) -> Option<String> {
    let output = process::capture(Command::new(program).args(args)).ok()?;
    output.stdout.lines().next().map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Scenario = Scenario {
        name: "long",
        api: Api::Chat,
        deltas: 1,
        most_mib: 15.0,
        rounds: 3,
        targets: &[],
    };

    fn measured(contender: &'static str, times: [u64; 3], peak_mib: f64) -> Measurement {
        let times = times.map(Duration::from_millis).into();
        Measurement { contender, version: "1".into(), times, peak_mib }
    }

    #[test]
    fn a_baseline_may_be_five_percent_faster() {
        for (median, outcome) in
            [(104, "1.04, target at most 1.05: met"), (106, "1.06, target at most 1.05: missed")]
        {
            let results =
                [measured(PRODUCT, [1, median, 900], 9.0), measured(BASELINE, [99, 100, 101], 9.0)];
            let table = table(&LONG, &results);
            assert!(table.contains(&format!("baseline's: {outcome}")), "{table}");
        }
    }

    #[test]
    fn a_change_of_the_machines_speed_is_not_put_down_to_a_program() {
        let ours = measured(PRODUCT, [40, 20, 40], 9.0);
        assert_eq!(median_ratio(&ours, &measured(BASELINE, [40, 20, 20], 9.0)), 1.0);
    }

    #[test]
    fn targets_are_judged_on_medians_and_an_absent_peer_is_named() {
        let targets = &[("aichat", 0.25), ("curl", 3.0)];
        let scenario = Scenario { targets, ..LONG };
        let results =
            [measured("turnkeep", [1, 20, 900], 15.5), measured("curl", [9, 10, 11], 9.0)];
        let table = table(&scenario, &results);
        assert!(table.contains("| turnkeep 1 | 20.0 ms | 1.0 to 900.0 ms | 15.5 MiB |"), "{table}");
        assert!(table.contains("curl's: 2.00, target at most 3: met"), "{table}");
        assert!(table.contains("aichat's: not measured"), "{table}");
        assert!(!table.contains(BASELINE), "{table}");
        assert!(table.contains("15.50, target at most 15: missed"), "{table}");
    }
}
