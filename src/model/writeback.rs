//! What a run owes its Linear ticket: the difference between how the run stands and what Linear was seen to take.

use serde::{Deserialize, Serialize};

use super::{Action, Run, Source};

/// How far the ticket should have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Started,
    InReview,
}

/// One change to the ticket. Each is safe to make twice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Write {
    Move { stage: Stage },
    Attach { url: String },
    Comment { body: String },
}

#[derive(Clone, Debug, Default)]
pub struct Written {
    stage: Option<Stage>,
    attached: Option<String>,
    /// Chosen and recorded before the comment is sent, so that sending it again cannot make a second.
    pub comment_id: Option<String>,
    /// Linear was seen to have a comment of that id.
    pub comment_exists: bool,
    /// `None` from the moment that another text may have reached Linear.
    pub comment: Option<String>,
}

impl Written {
    pub(super) fn begin_comment(&mut self, id: String) {
        self.comment_exists &= self.comment_id.as_ref() == Some(&id);
        (self.comment_id, self.comment) = (Some(id), None);
    }

    pub(super) fn confirm(&mut self, write: Write) {
        match write {
            Write::Move { stage } => self.stage = self.stage.max(Some(stage)),
            Write::Attach { url } => self.attached = Some(url),
            Write::Comment { body } => (self.comment, self.comment_exists) = (Some(body), true),
        }
    }
}

impl Run {
    /// What Linear calls the run's ticket, if it has one there.
    pub fn linear_id(&self) -> Option<&str> {
        let Some(Source::Ticket(wanted)) = &self.source else { return None };
        let uuid = self.ticket.as_ref().and_then(|ticket| ticket.id.as_deref());
        wanted.issue.is_none().then(|| uuid.unwrap_or(&wanted.identifier))
    }

    /// `comment` is what the ticket's comment should say now.
    pub fn owed(&self, comment: String) -> Vec<Write> {
        let (written, delivery) = (&self.written, self.delivery.as_ref());
        let url = delivery.and_then(|delivery| delivery.url.clone());
        // Work that has landed, or was turned down, is neither in progress nor in review.
        let is_over = self.following.end.is_some() || delivery.is_some_and(|it| it.action == Action::Merge);
        let stage = if url.is_some() { Stage::InReview } else { Stage::Started };
        let writes = [
            (!is_over && written.stage < Some(stage)).then_some(Write::Move { stage }),
            url.filter(|url| written.attached.as_ref() != Some(url)).map(|url| Write::Attach { url }),
            (written.comment.as_ref() != Some(&comment)).then_some(Write::Comment { body: comment }),
        ];
        writes.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::{Delivery, Event, Pause};

    fn after(events: impl IntoIterator<Item = Event>) -> Run {
        let mut run = Run::default();
        events.into_iter().for_each(|event| run.apply(event, Timestamp::UNIX_EPOCH));
        run
    }

    fn delivered(action: Action, url: Option<&str>) -> Event {
        let delivery = Delivery { action, commit: "c".into(), url: url.map(String::from), note: None };
        Event::Delivered { delivery }
    }

    #[test]
    fn what_is_owed_follows_from_the_ledger() {
        let (start, review) = (Write::Move { stage: Stage::Started }, Write::Move { stage: Stage::InReview });
        let (attach, say) = (Write::Attach { url: "u".into() }, Write::Comment { body: "now".into() });
        let wrote = |write: &Write| Event::TicketWritten { write: write.clone() };
        let (pr, begun) = (delivered(Action::Pr, Some("u")), Event::CommentBegun { id: "a".into() });
        for (events, expected) in [
            (vec![], vec![&start, &say]),
            (vec![wrote(&start), wrote(&say)], vec![]),
            (vec![wrote(&start), wrote(&Write::Comment { body: "before".into() })], vec![&say]),
            // The text that was sent last may or may not have arrived.
            (vec![wrote(&start), wrote(&say), begun], vec![&say]),
            (vec![pr.clone()], vec![&review, &attach, &say]),
            (vec![pr.clone(), wrote(&review), wrote(&attach), wrote(&say)], vec![]),
            (vec![pr, wrote(&review), wrote(&say), delivered(Action::Hold, None)], vec![]),
            (vec![delivered(Action::Merge, None)], vec![&say]),
        ] {
            let owed = after(events.clone()).owed("now".into());
            assert_eq!(Vec::from_iter(&owed), expected, "{events:?}");
        }
    }

    #[test]
    fn a_new_id_is_a_comment_yet_to_be_made() {
        let begun = |id: &str| Event::CommentBegun { id: id.into() };
        let sent = Event::TicketWritten { write: Write::Comment { body: "x".into() } };
        assert!(after([begun("a"), sent.clone(), begun("a")]).written.comment_exists);
        assert!(!after([begun("a"), sent, begun("b")]).written.comment_exists);
    }

    #[test]
    fn writing_ends_no_pause() {
        let paused = Event::Paused { pause: Pause { reason: "why".into(), until: None } };
        let sent = Event::TicketWritten { write: Write::Comment { body: "x".into() } };
        assert!(after([paused, Event::CommentBegun { id: "a".into() }, sent]).pause.is_some());
    }
}
