//! Servers, their probes and their addresses.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::case::{Case, pod, samples, with};

/// One that is free here, and so probably on any node.
fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    listener.local_addr().expect("its address").port()
}

/// It is late, so that a step which does not wait for its probe fails.
fn server(port: u16) -> String {
    format!(
        r#"cd /data; sleep 1; echo '{{"qps": 7}}' >result
        busybox httpd -f -p $IP:{port} & until busybox nc $IP {port} </dev/null; do sleep 0.1; done
        touch ready; wait"#
    )
}

fn fetch(host: &str, port: u16) -> String {
    format!("busybox wget -Y off -qO- http://{host}:{port}/result")
}

fn knows_its_address(container: &mut Value) {
    let field = json!({"fieldRef": {"fieldPath": "status.podIP"}});
    container["env"] = json!([{"name": "IP", "valueFrom": field}]);
}

pub(crate) fn each_kind_of_probe_holds_the_next_step_back(case: &Case) {
    for kind in ["tcpSocket", "httpGet", "exec"] {
        let port = free_port();
        let probe = match kind {
            "tcpSocket" => json!({"port": port}),
            "httpGet" => json!({"port": port, "path": "/result"}),
            _ => json!({"command": ["busybox", "test", "-e", "/data/ready"]}),
        };
        let mut service = with(case.step("server", &server(port)), json!({"service": true}));
        let container = &mut service["template"]["spec"]["containers"][0];
        container["readinessProbe"] = json!({kind: probe, "periodSeconds": 1});
        knows_its_address(container);
        let client = case.step("client", &fetch("{{ services.server.host }}", port));
        let client = with(client, json!({"results": {"parser": "json"}}));
        let run = case.run(json!({"steps": [service, client]}), 0);
        assert_eq!(samples(&run, "qps"), [7.0], "{kind}");
        assert_eq!(case.processes(&format!(":{port}")), [""; 0]);
    }
}

pub(crate) fn a_pods_containers_share_their_network(case: &Case) {
    let port = free_port();
    let fields = json!({
        "restartPolicy": "Always",
        "env": [{"name": "IP", "value": "127.0.0.1"}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "startupProbe": {"tcpSocket": {"host": "127.0.0.1", "port": port}, "periodSeconds": 1},
    });
    let spec = json!({
        "volumes": [{"name": "data", "emptyDir": {}}],
        "initContainers": [with(case.container("server", &server(port)), fields)],
        "containers": [case.container("client", &fetch("127.0.0.1", port))],
    });
    let step = with(pod("load", spec), json!({"results": {"parser": "json"}}));
    assert_eq!(
        samples(&case.run(json!({"steps": [step]}), 0), "qps"),
        [7.0]
    );
}
