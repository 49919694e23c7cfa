//! Units in headings and cells, and across files.

use super::*;

#[test]
fn a_size_with_a_small_b_is_not_taken_for_bytes() {
    for files in [
        &["t\n1 MB\n", "t\n8 Mb\n"][..],
        &["t (Mb)\n8\n", "t (MB)\n1\n"],
    ] {
        let cause = joined(files).unwrap_err().cause;
        assert!(cause.contains("write `Mbit` or `MB`"), "{cause}");
    }
    assert!(
        read("t\n1 GB\n8 Gb\n")
            .unwrap_err()
            .cause
            .contains("bits or bytes")
    );
    assert_eq!(shown(joined(&["t\n1 Mb\n", "t\n2 Mb\n"])), "t=[1.0, 2.0]");
    assert_eq!(
        shown(joined(&["heapMb\n1\n", "heap_kb\n2000\n"])),
        "heapMb=[1.0, 2.0]"
    );
    assert_eq!(
        shown(joined(&["t\n1 MB/s\n", "t\n16 Mb/s\n"])),
        "t=[1.0, 2.0]"
    );
}

fn joined(files: &[&str]) -> Result<SeriesSet, SeriesError> {
    let file = |text: &&str| ("file".to_owned(), read(text).unwrap().series);
    SeriesSet::join(files.iter().map(file).collect())
}

#[test]
fn values_are_brought_into_one_unit() {
    for (files, name) in [
        (&["t\n940 ms\n1.31s\n"][..], "t"),
        (&["t_ms\n940\n1.31 s\n"], "t_ms"),
        (&["metric,value,unit\nt,940,ms\nt,1.31,Sec.\n"], "t"),
        (&["t,t_unit\n940,ms\n1310000,us\n"], "t"),
        (&["t\nms\n940\n", "t\n[s]\n1.31\n"], "t"),
        (&["t_ms\n940\n", "T (s)\n1.31\n"], "t_ms"),
        (&["tMs\n940\n", "name,value,unit\nt,1.31,s\n"], "tMs"),
        (&["name,value (ms)\nt,940\n", "name,value_s\nt,1.31\n"], "t"),
        (&["t\n940\n", "t\n1310 ms\n"], "t"),
        (
            &["io_mb_per_s\n940\n", "io [Gbit/s]\n10.48\n"],
            "io_mb_per_s",
        ),
        (&["r\n940 req/s\n", "r\n1.31 kops/s\n"], "r"),
    ] {
        assert_eq!(
            shown(joined(files)),
            format!("{name}=[940.0, 1310.0]"),
            "{files:?}"
        );
    }
    assert_eq!(
        shown(joined(&["t_ms\n1\n", "t_mb\n2\n"])),
        "t_ms=[1.0] t_mb=[NaN, 2.0]"
    );
    for (other, cause) in [
        ("t\n2 MB\n", "do not convert"),
        ("t\n1.31\n", "state the unit in both"),
    ] {
        let error = joined(&["t\n940 ms\n", other]).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
}
