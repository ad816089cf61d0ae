//! Gives a tenant very many operations or resources.

use serde_json::{Value, json};

use crate::{Cloud, Database, ResourceRef, connection_body, path};

impl Cloud {
    /// Creates a connection with 500 static routes, and updates it until it has this many
    /// operations.
    pub async fn long_history(&self, trunk: &ResourceRef, operations: usize) -> ResourceRef {
        let mut body = connection_body(trunk, 100);
        let route = |n| json!({"prefix": format!("172.{}.{}.0/24", 16 + n / 250, n % 250)});
        body["ipv4StaticRoutes"] = (0..500).map(route).collect::<Value>();
        let connection = self.create(path::PRIVATE, body).await.succeeds().await;
        for number in 1..operations {
            self.update(
                &connection,
                json!({"description": format!("take {number}")}),
            )
            .await
            .succeeds()
            .await;
        }
        connection
    }

    /// Gives the tenant this many unnamed networks. They are inserted with SQL, which bypasses the
    /// quota: a database from before networks had a quota may hold as many.
    pub async fn many_networks(&self, database: &Database, count: usize) {
        let model = self.active_network().await.id;
        let copy = format!(
            "INSERT INTO resources (id, organization_id, folder_id, name, description, labels, deletion_protection,
                                    created_at, spec, kind, status)
             SELECT 'net' || left(md5(n::text), 17), organization_id, folder_id, name, description, labels,
                    deletion_protection, created_at, spec, kind, status
             FROM resources, generate_series(2, {count}) n WHERE id = '{model}';
             ANALYZE resources"
        );
        database.execute(&copy).await;
    }
}
