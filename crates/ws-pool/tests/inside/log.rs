//! Collects the pool's events. The subscriber is global, so a test needs its own process.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Condvar, Mutex};

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) level: Level,
    pub(crate) fields: BTreeMap<&'static str, String>,
}

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<(Mutex<Vec<Entry>>, Condvar)>);

impl Log {
    pub(crate) fn install() -> Self {
        let log = Self::default();
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log.clone()))
            .unwrap();
        log
    }

    /// The events so far whose message contains `text`.
    pub(crate) fn find(&self, text: &str) -> Vec<Entry> {
        matching(&self.0.0.lock().unwrap(), text)
    }

    pub(crate) fn wait_for(&self, text: &str) -> Entry {
        let (entries, logged) = &*self.0;
        let is_missing = |entries: &mut Vec<Entry>| matching(entries, text).is_empty();
        matching(&logged.wait_while(entries.lock().unwrap(), is_missing).unwrap(), text).remove(0)
    }
}

fn matching(entries: &[Entry], text: &str) -> Vec<Entry> {
    entries.iter().filter(|entry| entry.fields["message"].contains(text)).cloned().collect()
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() == "ws_pool" {
            let mut fields = BTreeMap::new();
            event.record(&mut |field: &Field, value: &dyn Debug| {
                fields.insert(field.name(), format!("{value:?}").trim_matches('"').to_owned());
            });
            self.0.0.lock().unwrap().push(Entry { level: *event.metadata().level(), fields });
            self.0.1.notify_all();
        }
    }
}
