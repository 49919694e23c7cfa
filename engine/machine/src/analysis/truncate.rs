//! Fits a judgement into a status. The verdict, the grades and the numbers always stay.

use benchfold_events::{Check, Grade, Judgement};

use crate::status::{json_size, truncate_to};

/// What the lists of checks may take.
const CHECKS_BUDGET_BYTES: usize = 24 * 1024;
/// What all of it may take. A Run's status holds it too, beside the results.
const BUDGET_BYTES: usize = 64 * 1024;
const SHORT_TEXT_BYTES: usize = 100;

/// Leaves out the best checks. If need be, it also shortens long cells and builds, and then texts.
pub(super) fn judgement(mut judgement: Judgement) -> Judgement {
    let share = CHECKS_BUDGET_BYTES / judgement.objectives.len().max(1);
    for objective in &mut judgement.objectives {
        if json_size(&objective.worst) > share {
            for check in objective.checks.iter_mut().chain([&mut objective.worst]) {
                check.parameters = check.parameters.abridged().into_owned();
                check.build = check
                    .build
                    .as_deref()
                    .map(|it| Check::abridged_build(it).into());
            }
        }
        // The worst stays in any case.
        let failed = |checks: &[Check]| {
            let rest = checks.iter().skip(1);
            rest.filter(|it| it.result == Grade::Fail).count() as u32
        };
        let (all, mut used) = (failed(&objective.checks), 0);
        objective.checks.retain(|check| {
            used += json_size(check);
            used <= share
        });
        objective.left_out = all - failed(&objective.checks);
    }
    if json_size(&judgement) > BUDGET_BYTES {
        for objective in &mut judgement.objectives {
            let worst = &mut objective.worst;
            let texts = [&mut worst.message, &mut worst.metric, &mut worst.unit.0];
            for text in texts.into_iter().chain(&mut worst.build) {
                *text = truncate_to(std::mem::take(text), SHORT_TEXT_BYTES);
            }
        }
    }
    judgement
}
