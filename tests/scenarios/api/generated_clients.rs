//! Generates a Python and a TypeScript client from the committed OpenAPI document, with the commands
//! of docs/reference/clients.md. Each one's example must pass its type checker, and order a link.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;
use trunkline_tests::{TestCloud, in_repository, path};

const MANUAL: &str = include_str!("../../../docs/reference/clients.md");

#[tokio::test]
async fn a_generated_python_client_orders_a_link() {
    let project = Project::new(".python-client/bin");
    let generate = "openapi-python-client generate --path openapi.json --config python-client.yaml \
                    --meta none --output-path trunkline_client --fail-on-warning";
    project.build(generate).await;
    let api_dir = project.dir.path().join("trunkline_client/api");
    assert_eq!(count_route_modules(&api_dir), count_routes());
    // Naming the package checks all its modules, and not only those that the example imports.
    project
        .build("mypy --strict order_link.py trunkline_client")
        .await;

    project.assert_orders_a_link("python order_link.py").await;
}

#[tokio::test]
async fn a_generated_typescript_client_orders_a_link() {
    let modules = ".npm-tools/typescript-client/node_modules";
    let project = Project::new(&format!("{modules}/.bin"));
    symlink(
        in_repository(modules),
        project.dir.path().join("node_modules"),
    )
    .unwrap();
    let generate = "openapi-typescript openapi.json --default-non-nullable=false -o trunkline.ts";
    project.build(generate).await;
    let types = fs::read_to_string(project.dir.path().join("trunkline.ts")).unwrap();
    assert_eq!(types.matches(": operations[\"").count(), count_routes());
    project.build("tsc").await;

    project.assert_orders_a_link("node order_link.js").await;
}

/// A copy of the examples' folder, with the document in it.
struct Project {
    dir: TempDir,
    /// The `PATH` of its commands, which starts with the pinned tools.
    search_path: String,
}

impl Project {
    fn new(tools: &str) -> Self {
        let tools = in_repository(tools);
        assert!(
            tools.is_dir(),
            "{} is missing; `make test` installs it",
            tools.display()
        );
        let dir = tempfile::tempdir().unwrap();
        let examples = fs::read_dir(in_repository("docs/examples/clients")).unwrap();
        let files = examples
            .map(|entry| entry.unwrap().path())
            .filter(|file| file.is_file())
            .chain([in_repository("docs/openapi.json")]);
        for file in files {
            fs::copy(&file, dir.path().join(file.file_name().unwrap())).unwrap();
        }
        let search_path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
        Self { dir, search_path }
    }

    /// Runs a generator or a type checker, which must not warn.
    async fn build(&self, line: &str) {
        let output = self.run(line, &[]).await;
        let warns = output.to_lowercase().contains("warn") || output.contains('⚠');
        assert!(!warns, "{line}\n{output}");
    }

    /// Runs an example against a new server, and compares what it prints with what the server has.
    async fn assert_orders_a_link(&self, line: &str) {
        let cloud = TestCloud::start().await;
        let variables = [
            ("URL", cloud.server.url.as_str()),
            ("FOLDER", &cloud.folder),
            ("TENANT", &cloud.accounts.tenants[0].token),
            ("SUPPORT", &cloud.accounts.tokens.support),
        ];
        let output = self.run(line, &variables).await;

        let trunk = only_resource(&cloud, path::TRUNKS).await;
        let connection = only_resource(&cloud, path::PRIVATE).await;
        let network = only_resource(&cloud, path::NETWORKS).await;
        let instance = only_resource(&cloud, path::INSTANCES).await;
        assert_eq!(connection["trunkConnectionId"], trunk["id"]);
        assert_eq!(connection["ipv4Peering"]["peerBgpAsn"], "65001");
        assert_eq!(instance["status"], "ACTIVE");
        assert_eq!(instance["vpcInfo"][0]["vpcNetworkId"], network["id"]);
        assert_eq!(
            instance["cicPrivateConnectionInfo"][0]["cicPrivateConnectionId"],
            connection["id"]
        );

        let id = |resource: &Value| resource["id"].as_str().unwrap().to_owned();
        let expected = [
            format!("ordered {}", id(&trunk)),
            format!("trunk {} ACTIVE", id(&trunk)),
            format!("connection {} on VLAN 100", id(&connection)),
            format!("network {}", id(&network)),
            format!("routing instance {}", id(&instance)),
            "subnets 0".to_owned(),
            "refused ADDRESS_OUTSIDE_SUBNET".to_owned(),
            "ipv4Peering.peerIp: 10.9.0.9 is not in 10.9.0.0/30. Use 10.9.0.1 or 10.9.0.2."
                .to_owned(),
        ];
        assert_eq!(output.lines().collect::<Vec<_>>(), expected);
    }

    /// Runs one of the manual's commands, which must succeed, and returns all its output.
    async fn run(&self, line: &str, variables: &[(&str, &str)]) -> String {
        let manual = MANUAL.replace("\\\n  ", "");
        assert!(manual.contains(line), "the manual lacks `{line}`");
        let mut words = line.split(' ');
        let output = Command::new(words.next().unwrap())
            .args(words)
            .current_dir(self.dir.path())
            // A proxy or forced colours in the caller's environment would change the result.
            .env_clear()
            .env("PATH", &self.search_path)
            .envs(variables.iter().copied())
            .kill_on_drop(true)
            .output()
            .await
            .unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{line}\n{text}");
        text
    }
}

/// Returns the tenant's resource in a collection, which must have no other.
async fn only_resource(cloud: &TestCloud, collection: &str) -> Value {
    let page: Value = cloud.tenant.get(collection).await.unwrap();
    let field = collection.rsplit('/').next().unwrap();
    assert_eq!(page[field].as_array().map(Vec::len), Some(1), "{page}");
    page[field][0].clone()
}

fn count_routes() -> usize {
    let document = trunkline_api::rest::document();
    let paths = document["paths"].as_object().unwrap().values();
    paths
        .map(|methods| methods.as_object().unwrap().len())
        .sum()
}

/// The Python client has a folder for each tag, and in it a module for each route.
fn count_route_modules(api_dir: &Path) -> usize {
    let entries = |dir: &Path| {
        fs::read_dir(dir)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    entries(api_dir)
        .filter(|tag_dir| tag_dir.is_dir())
        .flat_map(|tag_dir| entries(&tag_dir))
        .filter(|module| !module.ends_with("__init__.py"))
        .count()
}
