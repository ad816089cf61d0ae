//! Tests mail against a real SMTP server on loopback.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use trunkline::local::{Process, free_port};
use trunkline_tests::{TestCloud, in_repository, path};
use trunkline_workflows::delivery::Mailer;

use super::{SUBSCRIPTIONS, delivery, judge, subscribe};
use crate::api::faults_of;

const NOTICE: &str =
    "We change a card; it's quick, née brief.\nEND:VEVENT\n.\nBcc: other@example.com";

#[tokio::test]
async fn a_maintenance_arrives_by_mail_with_a_calendar_entry_even_if_the_server_was_down() {
    let port = free_port().unwrap();
    let mailer = Mailer::new(
        &format!("smtp://127.0.0.1:{port}"),
        "Example Cloud <noc@example.com>",
    )
    .unwrap();
    let cloud = TestCloud::builder()
        .with(|it| it.settings.delivery.mailer = Some(mailer))
        .start()
        .await;
    cloud.active_trunk("ams-1").await;
    let two_headers =
        json!({"folderId": cloud.folder, "email": "a@example.com\r\nBcc: b@example.com"});
    assert_eq!(
        faults_of(cloud.tenant.post(SUBSCRIPTIONS, &two_headers).await),
        ["email INVALID_VALUE"]
    );
    let (subscription, _) = subscribe(
        &cloud,
        json!({"email": "ops@example.org", "types": ["maintenance.*"]}),
    )
    .await;
    let window = json!({"clusterId": "ams-1-a", "description": NOTICE, "startsAt": "2099-03-01T01:00:00Z", "endsAt": "2099-03-01T03:00:00Z"});
    let planned = cloud
        .netinfra
        .post(path::MAINTENANCES, &window)
        .await
        .unwrap();
    let planned = cloud.netinfra.finish(planned).await.unwrap();
    delivery(&cloud, &subscription, |it| it["attempts"][0].is_object()).await;

    let dir = tempfile::tempdir().unwrap();
    let mailbox = dir.path().join("mailbox");
    let mut command = Command::new(in_repository(".venv/bin/python"));
    command.args([
        "-m",
        "aiosmtpd",
        "-n",
        "-d",
        "-l",
        &format!("127.0.0.1:{port}"),
    ]);
    command
        .args(["-c", "aiosmtpd.handlers.Mailbox"])
        .arg(&mailbox);
    let mut server = Process::spawn(command, &dir.path().join("log"), Signal::KILL).unwrap();
    server.wait_for_output("listening").await.unwrap();
    cloud
        .tenant
        .post::<Value>(&format!("{subscription}:replay"), &json!({}))
        .await
        .unwrap();
    let has_arrived = |event_type| {
        move |it: &Value| it["status"] == "DELIVERED" && it["event"]["type"] == event_type
    };
    let sent = delivery(&cloud, &subscription, has_arrived("maintenance.planned")).await;
    let again = json!({"deliveryId": sent["id"]});
    assert_eq!(
        faults_of(
            cloud
                .tenant
                .post(&format!("{subscription}:replay"), &again)
                .await
        ),
        ["deliveryId INVALID_VALUE"]
    );
    let maintenance = format!("{}/{}", path::MAINTENANCES, planned.resource_id());
    cloud.netinfra.delete::<Value>(&maintenance).await.unwrap();
    delivery(&cloud, &subscription, has_arrived("maintenance.cancelled")).await;

    let mails = judge(&["mail", mailbox.to_str().unwrap()]).await.unwrap();
    let mails = mails.as_array().unwrap();
    let with_status = |status: &str| {
        mails
            .iter()
            .find(|mail| mail["entry"]["status"] == status)
            .unwrap()
    };
    let announced = with_status("CONFIRMED");
    assert_eq!(announced["subject"], "Maintenance is planned in ams-1");
    assert_eq!(announced["x-rcptto"], "ops@example.org");
    assert_eq!(announced["entry"]["start"], "2099-03-01T01:00:00+00:00");
    assert_eq!(announced["entry"]["description"], NOTICE);
    assert!(
        announced["text"].as_str().unwrap().contains(NOTICE),
        "{announced}"
    );
    assert_eq!(
        with_status("CANCELLED")["entry"]["uid"],
        announced["entry"]["uid"]
    );
}
