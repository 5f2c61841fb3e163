//! The only writer of the ledger during a start. A run's state changes in no other way.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use crate::git::Repo;
use crate::model::{Event, Phase, Run};
use crate::process::{files, secrets};
use crate::report::progress;
use crate::store::{Lease, Ledger, Store, views};

pub struct Recorder {
    repo: Rc<Repo>,
    store: Store,
    lease: Lease,
    ledger: RefCell<Ledger>,
    run: RefCell<Rc<Run>>,
}

impl Recorder {
    /// `run` is the fold of all that `ledger` holds.
    pub fn new(repo: Rc<Repo>, store: Store, lease: Lease, ledger: Ledger, run: Run) -> Self {
        Self { repo, store, lease, ledger: RefCell::new(ledger), run: RefCell::new(Rc::new(run)) }
    }

    /// The run as it stands now. The value does not follow later records.
    pub fn run(&self) -> Rc<Run> {
        self.run.borrow().clone()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.record_all([event])
    }

    /// Appends the events to the ledger, and folds them into the run.
    ///
    /// The views are written once, after the last event. A person's edit of a view therefore stays on disk until
    /// every event that takes up the edit is recorded.
    pub fn record_all(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let events: Vec<Event> = events.into_iter().collect();
        if events.is_empty() {
            return Ok(());
        }
        let touches_all = events.iter().any(views::touches_all);
        let edited_plan = if touches_all { views::changed_plan(&self.run()) } else { None };
        for event in events {
            let approved = self.run().approved_action();
            self.append(event)?;
            if let Some(action) = approved
                && self.run().has_outdated_checkpoint()
            {
                progress::approval_lapsed(action);
            }
        }
        self.keep_plan_edit(edited_plan)?;
        views::write(&self.run(), touches_all)
    }

    pub fn advance(&self, phase: Phase) -> Result<()> {
        self.record(Event::Advanced { phase })
    }

    /// Writes all the views anew.
    pub fn restore_views(&self) -> Result<()> {
        self.keep_plan_edit(views::changed_plan(&self.run()))?;
        views::write(&self.run(), true)
    }

    /// Ends the recording. The run stays locked for as long as the caller keeps the lease.
    pub fn into_lease(self) -> Lease {
        self.lease
    }

    fn append(&self, event: Event) -> Result<()> {
        let run_name = match &event {
            Event::Created { name, .. } => name.clone(),
            _ => self.run().name.clone(),
        };
        for id in event.objects() {
            self.repo.hold(&run_name, id);
        }
        let at = self.ledger.borrow_mut().append(self.run().seq + 1, &event)?;
        Rc::make_mut(&mut self.run.borrow_mut()).apply(event.clone(), at);
        progress::event(&self.run(), &event);
        Ok(())
    }

    /// Saves an edit of `plan.md` that the run's own plan is about to overwrite.
    ///
    /// The edit is not taken up. An agent may have made it, and an agent must not choose its own tasks and criteria.
    fn keep_plan_edit(&self, edit: Option<String>) -> Result<()> {
        let Some(edit) = edit else { return Ok(()) };
        let run = self.run();
        if run.plan.text.is_empty() || views::is_plan_of(&run, &edit) {
            return Ok(());
        }
        let kept = self.store.folder.join(format!("plan-edit-{}.md", run.seq));
        files::replace(&kept, secrets::mask(&edit).as_bytes())?;
        let plan = views::folder(&run.worktree).join("plan.md");
        tracing::warn!(
            "the run's copy of the plan, .autopilot/plan.md, was changed while the run was working, \
             perhaps by an agent, so it is put back\n\
             the edit is kept; if it is yours, run `{}` once the run has stopped, and start it again",
            shell_words::join(["cp", &kept.to_string_lossy(), &plan.to_string_lossy()])
        );
        Ok(())
    }
}
