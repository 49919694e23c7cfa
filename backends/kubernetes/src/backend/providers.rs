//! Sends a query or a webhook's message, with what its Secret holds at this moment.

use benchfold_events::{Outcome, Post, Query, Refusal};
use benchfold_providers::Credentials;

use crate::api::{Address, Api, Fault, Meaning, Resource};

pub(crate) async fn ask(api: &Api, query: &Query) -> Result<Outcome, Fault> {
    let credentials = match &query.provider.secret_name {
        Some(name) => read_secret(api, &query.namespace, name).await?,
        None => Credentials::default(),
    };
    Ok(benchfold_providers::ask(query, &credentials).await)
}

pub(crate) async fn tell(api: &Api, post: &Post) -> Result<Outcome, Fault> {
    let credentials = read_secret(api, &post.namespace, &post.secret_name).await?;
    Ok(benchfold_providers::tell(post, &credentials).await)
}

async fn read_secret(api: &Api, namespace: &str, name: &str) -> Result<Credentials, Fault> {
    let refused = |message| Fault::new(Meaning::Refused(Refusal::Forbidden), message);
    // An empty name, or one of dots, would be the address of something else.
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Err(refused(format!("{name:?} is no name of a Secret")));
    }
    let address = Address::all(Resource::SECRETS, Some(namespace)).named(name);
    let secret = api.get(&address).await.map_err(|fault| {
        let message = format!("cannot read the Secret {name}: {fault}");
        match fault.meaning {
            Meaning::Absent => refused(format!("there is no Secret {name}")),
            Meaning::Unknown => Fault { message, ..fault },
            _ => refused(message),
        }
    })?;
    Ok(Credentials::from_secret(name, &secret))
}
