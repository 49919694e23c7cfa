// What `history/forms.rs` and `history/data.rs` give the scripts.

interface Store {
  /** Main branches come first. */
  scopes: Scope[];
  hasLog: boolean;
  commitUrl: string | null;
}

interface Scope {
  id: number;
  suite: string;
  branch: string;
  testbed: string;
  label: string;
  isMain: boolean;
}

/** A position or a series' id, and as much as it has of its samples. */
type Values = [key: number, median?: number, low?: number, high?: number, count?: number];

interface Index {
  commits: Commit[];
  series: Series[];
  alerts: { commit: string; html: string }[];
  scales: [unit: string, all: Scale[]][];
}

type Scale = [factor: number, suffix: string];

interface Commit {
  /** Its time in microseconds. */
  position: number;
  name: string;
  runs: { name: string; failure: string | null; artifacts: string | null }[];
}

interface Series {
  id: number;
  name: string;
  unit: string;
  control: boolean;
  better: "lower" | "higher" | null;
  threshold: number | null;
}

interface Trend {
  name: string;
  alert: boolean;
  silent: boolean;
  html: string;
}

interface Layer {
  svg: string;
  legend: string;
  points: Values[];
  runs: [position: number, names: string[]][];
  notes: [position: number, html: string][];
  remark: string | null;
}

interface CommitResults {
  all: Results;
  runs: [name: string, own: Results | null][];
}

interface Results {
  values: Values[];
  environment: Record<string, string>;
}
