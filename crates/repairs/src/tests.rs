use db::testing::on_both_databases;
use model::Scope;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, Time};
use remediation::sync::{Answer, ControllerSettings, Report, Request};
use remediation::{Action, Phase};
use tenants::Tenants;
use tenants::testing::add_cluster;

use crate::commands::{self, CommandState, Instruction};
use crate::controllers::record;
use crate::{Attention, RepairStatus};

const NOW_MS: i64 = 20_000 * DAY_MS;

fn call(sequence: i64, phase: Option<Phase>, answers: Vec<Answer>) -> Request {
    let (uid, node, since) = ("u".to_owned(), "a".to_owned(), Some(Time(sequence)));
    let report = |phase| Report {
        uid,
        node,
        phase,
        since,
        attempt: 1,
        action: Some(Action::Reboot),
        ..Report::default()
    };
    let settings = ControllerSettings { takes_approvals: true, ..ControllerSettings::default() };
    Request { sequence, settings, remediations: phase.map(report).into_iter().collect(), answers }
}

#[tokio::test]
async fn late_calls_wrong_clocks_and_other_clusters_change_nothing() {
    on_both_databases(async |db| {
        let tenants = Tenants::load(&db).await.unwrap();
        let (east, west) =
            (add_cluster(&db, "east", "acme").await, add_cluster(&db, "west", "other").await);
        let all = tenants.fleet().await.unwrap().within(&Scope::Fleet);
        let state = async |minutes| {
            let repair =
                crate::list(&db, &all, true, NOW_MS + minutes * MINUTE_MS).await.unwrap().remove(0);
            (repair.report.phase, repair.status, repair.attention)
        };
        // Its clock is five hours behind.
        let its_ms = NOW_MS - 5 * HOUR_MS;
        record(&db, east.key, call(its_ms, Some(Phase::AwaitingApproval), vec![]), NOW_MS)
            .await
            .unwrap();
        record(&db, east.key, call(its_ms - 1, None, vec![]), NOW_MS).await.unwrap();
        record(&db, west.key, call(NOW_MS, None, vec![]), NOW_MS).await.unwrap();
        assert_eq!(state(1).await, (Phase::AwaitingApproval, RepairStatus::Waiting, None));
        assert_eq!(state(11).await.2, Some(Attention::ControllerSilent));

        let later = Request {
            sequence: its_ms + 31 * MINUTE_MS,
            ..call(its_ms, Some(Phase::AwaitingApproval), vec![])
        };
        record(&db, east.key, later, NOW_MS + 31 * MINUTE_MS).await.unwrap();
        assert_eq!(
            state(31).await,
            (Phase::AwaitingApproval, RepairStatus::Waiting, Some(Attention::NeedsApproval))
        );

        let now_ms = NOW_MS + 32 * MINUTE_MS;
        let approve = async |attempt| {
            commands::instruct(&db, "ada", &all, 1, (Instruction::Approve, Some(attempt)), now_ms)
                .await
        };
        assert!(approve(2).await.unwrap_err().to_string().contains("another attempt"));
        let answers = vec![Answer {
            command: approve(1).await.unwrap().command.id,
            refusal: Some("no".into()),
        }];
        record(&db, west.key, call(now_ms, None, answers.clone()), now_ms).await.unwrap();
        assert_eq!(commands::unanswered(&db, west.key, now_ms).await.unwrap(), []);
        assert_eq!(commands::unanswered(&db, east.key, now_ms).await.unwrap().len(), 1);
        assert_eq!(commands::unanswered(&db, east.key, now_ms + HOUR_MS).await.unwrap(), []);

        record(&db, east.key, call(now_ms, None, answers), now_ms).await.unwrap();
        assert_eq!(
            commands::list(&db, &all, now_ms).await.unwrap()[0].state,
            CommandState::Refused
        );
        assert_eq!(state(33).await, (Phase::Released, RepairStatus::Done, None));
    })
    .await;
}
