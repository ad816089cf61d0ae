//! Passes a signed-in visitor's request to the page or form that handles it.

use trunkline_service::Result;

use super::{
    forms,
    page::Answer,
    pages::{
        audit, billing, capacity, clusters, customers, events, home, link, operation, operations,
        partners, resource, resources, search, workers,
    },
    params::Params,
    session,
    visit::Visit,
};

pub async fn get(visit: &Visit) -> Result<Answer> {
    let page = match visit.segments()[..] {
        [] if partners::is_only_a_partner(visit) => {
            return Ok(Answer::Redirect("/ui/partners".to_owned()));
        }
        [] => home::show(visit).await,
        ["partners"] => partners::show(visit).await,
        ["events"] => events::list(visit).await,
        ["events", id] => events::subscription(visit, id).await,
        ["operations"] => operations::list(visit).await,
        ["operations", id] => operation::show(visit, id).await,
        ["resources"] => resources::list(visit).await,
        ["resources", id] => resource::show(visit, id).await,
        ["resources", id, "letter"] => link::letter(visit, id).await,
        ["resources", id, "routes"] => link::routes(visit, id).await,
        ["resources", id, "config"] => link::config(visit, id).await,
        ["search"] => search::show(visit).await,
        ["clusters", id, "impact"] => clusters::impact(visit, id).await,
        ["clusters"] => clusters::list(visit).await,
        ["clusters", id] => clusters::show(visit, id).await,
        ["clusters", id, "versions", version] => clusters::version_detail(visit, id, version).await,
        ["capacity"] => capacity::show(visit).await,
        ["devices", name, "evacuation"] => capacity::plan_evacuation(visit, name).await,
        ["customers"] => customers::list(visit).await,
        ["customers", id] => customers::show(visit, id).await,
        ["customers", id, "offboarding"] => customers::offboard(visit, id, None).await,
        ["workers"] => workers::show(visit).await,
        ["audit"] => audit::list(visit).await,
        ["billing"] => billing::show(visit).await,
        ["billing", "all"] => billing::list(visit).await,
        ["billing", "all", "csv"] => return billing::all_csv(visit).await.map(Answer::Other),
        ["billing", "all", "focus"] => return billing::focus(visit).await.map(Answer::Other),
        ["billing", "csv"] => return billing::csv(visit).await.map(Answer::Other),
        ["forms", name] => forms::open(visit, name).await,
        _ => Err(visit.no_such_page()),
    };
    page.map(Answer::Page)
}

/// Handles a posted form, after checking its CSRF token.
pub async fn post(visit: &Visit, form: &Params) -> Result<Answer> {
    if let Err(error) = visit.require_own_form(form) {
        // Signing in again in another tab changes the token, and must not cost what was typed.
        return match visit.segments()[..] {
            ["forms", name] => forms::refuse(visit, name, form, error)
                .await
                .map(Answer::Page),
            _ => Err(error),
        };
    }
    match visit.segments()[..] {
        ["sign-out"] => session::sign_out(visit).await.map(Answer::Other),
        ["operations"] => operations::retry_or_cancel_many(visit, form)
            .await
            .map(Answer::Page),
        ["operations", id] => operation::retry_or_cancel(visit, id, form).await,
        ["customers", id, "offboarding"] => customers::offboard(visit, id, Some(form))
            .await
            .map(Answer::Page),
        ["clusters", id] => clusters::run_command(visit, id, form).await,
        ["devices", name, "evacuation"] => capacity::evacuate(visit, name, form)
            .await
            .map(Answer::Page),
        ["forms", name] => forms::submit(visit, name, form).await,
        _ => Err(visit.no_such_page()),
    }
}
