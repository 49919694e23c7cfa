//! How close merged percentiles come to the exact ones.

use super::*;

struct Random(u64);

impl Random {
    fn uniform(&mut self) -> f64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        ((self.0 >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
    }

    fn lognormal(&mut self, sigma: f64) -> f64 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        (sigma * radius * (std::f64::consts::TAU * self.uniform()).cos()).exp()
    }

    /// The sorted latencies of four pods in nanoseconds, of which the first is slower.
    fn pods(&mut self, shape: Shape, slowdown: f64, requests: usize) -> [Vec<u64>; 4] {
        [slowdown, 1.0, 1.0, 1.0].map(|factor| {
            let requests = requests + (self.uniform() * requests as f64 / 2.0) as usize;
            let latencies = (0..requests).map(|_| (shape(self) * factor * 2e6) as u64);
            latencies.sorted_unstable().collect()
        })
    }
}

type Shape = fn(&mut Random) -> f64;

const SHAPES: [(&str, Shape); 4] = [
    ("log-normal", |it| it.lognormal(0.7)),
    ("exponential", |it| 0.3 - it.uniform().ln()),
    ("Pareto", |it| it.uniform().powf(-0.5)),
    ("two modes", |it| {
        it.lognormal(0.2) * if it.uniform() < 0.04 { 20.0 } else { 1.0 }
    }),
];
const PERCENTS: [f64; 5] = [50.0, 75.0, 90.0, 99.0, 99.9];

fn exact_percentile(sorted: &[u64], percent: f64) -> f64 {
    let rank = (sorted.len() as f64 * percent / 100.0 - 1e-6).ceil() as usize;
    sorted[rank - 1] as f64 / 1e9
}

/// Writes a pod's latencies as a tool would.
type Writer = fn(&[u64]) -> String;

fn merged(pods: &[Vec<u64>], parser: &str, metric: &str, write: Writer) -> Histogram {
    let mut all = Histogram::default();
    for pod in pods {
        all.merge(histogram_of(&parse(parser, write(pod), true), metric).expect(parser));
    }
    all
}

fn as_fio(latencies: &[u64]) -> String {
    let middle = |ns: &u64| {
        let shift = ns.ilog2() - 6;
        (ns >> shift << shift) + (1 << shift) / 2
    };
    let bins = latencies.iter().map(middle).dedup_with_count();
    let bins = serde_json::Value::from_iter(bins.map(|(count, ns)| (ns.to_string(), count)));
    let clat = json!({"percentile": {"99.0": 1}, "bins": bins});
    let read = json!({"io_bytes": 1, "iops": 1, "lat_ns": {}, "clat_ns": clat});
    json!({"fio version": "3", "jobs": [{"jobname": "a", "read": read}]}).to_string()
}

/// With two significant digits, the fewest that are usual.
fn as_interval_log(latencies: &[u64]) -> String {
    let index = |ns: &u64| {
        let shift = ns.ilog2() - 7;
        (u64::from(shift) << 7) + (ns >> shift)
    };
    let (mut bytes, mut next) = (Vec::new(), 0);
    for (count, index) in latencies.iter().map(index).dedup_with_count() {
        let skip = (index > next).then(|| (index - next) * 2 - 1);
        for number in skip.into_iter().chain([count as u64 * 2]) {
            bytes.extend([number as u8 | 0x80, (number >> 7) as u8]);
        }
        next = index + 1;
    }
    interval(2, &bytes)
}

#[test]
fn merged_percentiles_are_within_one_percent_of_the_exact_ones() {
    let tools: [(&str, &str, Writer); 5] = [
        ("fio", "a/read/p99", as_fio),
        ("hdr-histogram", "p99", as_interval_log),
        ("json", "p99", |all| {
            json!({"benchfold_samples": all, "unit": "ns"}).to_string()
        }),
        ("vegeta", "p99", |all| {
            all.iter()
                .map(|it| format!("1700000000000000000,200,{it},0,0,\n"))
                .collect()
        }),
        ("k6", "http_req_duration/p99", |all| {
            let row = |ns: &u64| format!("http_req_duration,1700000000,{},", *ns as f64 / 1e6);
            format!(
                "metric_name,timestamp,metric_value,url\n{}",
                all.iter().map(row).join("\n")
            )
        }),
    ];
    let (mut random, mut worst) = (Random(1), BTreeMap::<_, f64>::new());
    for ((_, shape), slowdown) in SHAPES.into_iter().cartesian_product([1.5, 10.0]) {
        let pods = random.pods(shape, slowdown, 800);
        let all = Vec::from_iter(pods.iter().flatten().copied().sorted_unstable());
        for (parser, metric, write) in tools {
            let histogram = merged(&pods, parser, metric, write);
            assert_eq!(histogram.count(), all.len() as u64);
            for percent in (1..1000)
                .step_by(7)
                .map(|it| f64::from(it) / 10.0)
                .chain(PERCENTS)
            {
                let ratio =
                    histogram.percentile(percent).unwrap() / exact_percentile(&all, percent);
                let worst = worst.entry(parser).or_default();
                *worst = worst.max((ratio - 1.0).abs());
            }
        }
    }
    println!("greatest errors: {worst:.4?}");
    assert!(worst.values().all(|it| *it < 0.01), "{worst:?}");
}

/// Five rows lead halfway to the slowest request, and so on.
fn as_wrk2(latencies: &[u64]) -> String {
    let total = latencies.len();
    let row = |rank: usize| {
        format!(
            "{:12.3} 0.000000 {rank:12} 1.00\n",
            latencies[rank - 1] as f64 / 1e6
        )
    };
    let slower = (0..100).map(|it| 0.5_f64.powi(it / 5) * (1.0 - f64::from(it % 5) / 10.0));
    let ranks = slower.map(|it| (((1.0 - it) * total as f64).ceil() as usize).max(1));
    let rows = String::from_iter(ranks.dedup().map(row));
    format!(
        "Latency Distribution (HdrHistogram - Recorded Latency)\n 99.000% 7.00ms\n{rows}\
         #[Max = 1.000, Total count = {total}]\nRequests/sec: 1\n"
    )
}

#[test]
fn wrk2s_spectrum_counts_only_if_it_is_corrected_and_entire() {
    let text = as_wrk2(&Vec::from_iter((1..=1000).map(|it| it * 1000)));
    let output = parse("wrk", &text, true);
    assert_eq!(
        (value(&output, "p99"), count_of(&output, "p99")),
        (0.007, Some(1000))
    );
    let uncorrected = as_wrk2(&[1000]).replace("Recorded", "Uncorrected");
    let both = parse("wrk", text.replace("Requests/sec: 1\n", &uncorrected), true);
    assert_eq!(both.distributions, output.distributions);
    for broken in [
        text.replace("= 1000", "= 1001"),
        text.replace("0.500", "0.100"),
    ] {
        assert_eq!(parse("wrk", broken, true).distributions, []);
    }
}

#[test]
fn merged_percentiles_of_wrk2_are_as_close_as_its_rows_allow() {
    let mut random = Random(2);
    for (name, shape) in SHAPES {
        let mut worst = [0.0_f64; 5];
        for slowdown in [1.5, 3.0, 10.0] {
            let pods = random.pods(shape, slowdown, 20_000);
            let all = Vec::from_iter(pods.iter().flatten().copied().sorted_unstable());
            let histogram = merged(&pods, "wrk", "p99", as_wrk2);
            for (worst, percent) in worst.iter_mut().zip(PERCENTS) {
                let found = histogram.percentile(percent).unwrap();
                let at = |factor: f64| exact_percentile(&all, 100.0 - (100.0 - percent) * factor);
                assert!(
                    (at(1.2) * 0.997..at(0.8) * 1.003).contains(&found),
                    "{name} p{percent}"
                );
                *worst = worst.max((found / at(1.0) - 1.0).abs() * 100.0);
            }
        }
        println!("{name}: greatest errors in percent at {PERCENTS:?}: {worst:.1?}");
        assert!(
            name == "two modes" || worst[2..4].iter().all(|it| *it < 1.0),
            "{name}"
        );
    }
}

#[test]
fn a_recorded_spectrum_of_wrk2_gives_the_percentiles_that_it_printed() {
    let Some(data) = skip::conformance_data() else {
        return;
    };
    let output = parse(
        "wrk",
        std::fs::read(data.join("tool-output/wrk2.txt")).unwrap(),
        true,
    );
    // At p99.9, wrk2 rounds to the request before the nearest rank.
    for percent in [50.0, 75.0, 90.0, 99.0] {
        let name = format!("p{percent}");
        let found = histogram_of(&output, &name).unwrap().percentile(percent);
        assert_near(found.unwrap(), value(&output, &name), 0.01);
    }
}
