//! `04-implement`: attempts each task once its needs are accepted, until it is accepted or blocked.

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::agent::answer::Lessons;
use crate::agent::prompt::Context;
use crate::config::Implement;
use crate::flow::driver::Driver;
use crate::flow::slots::Slot;
use crate::model::{Event, Kind, Order, Phase, Problem, Role, Subject, TaskState};
use crate::report::{blocked, terminal};

impl Driver {
    pub(in crate::flow) async fn implement(&self) -> Result<()> {
        self.pin_criteria().await?;
        self.take_baselines().await?;
        self.mind_slots();
        self.attempt_tasks().await?;
        self.clear_slots().await?;
        if self.run().open_tasks().next().is_some() {
            return Err(blocked::problem(&self.run()).into());
        }
        if let Some(problem) = blocked::by_the_plan(&self.run()) {
            return Err(problem.into());
        }
        self.full_check().await?;
        self.advance(Phase::ImplementDone)
    }

    /// After an error nothing more starts, and what is running is left to finish, since it is paid for.
    async fn attempt_tasks(&self) -> Result<()> {
        let slots = self.slots();
        let mut free: Vec<Slot> = (1..=slots).rev().map(Slot::new).collect();
        let (mut attempts, mut running, mut result) = (FuturesUnordered::new(), Vec::new(), Ok(()));
        loop {
            if result.is_ok() {
                match self.due(slots, &running) {
                    Ok(due) => attempts.extend(due.into_iter().map(|subject| {
                        let is_aside = slots > 1 || self.run().open_attempts().next().is_some();
                        running.push(subject.clone());
                        self.attempt_task(subject, is_aside.then(|| free.pop()).flatten())
                    })),
                    Err(error) => result = Err(error),
                }
            }
            let Some((subject, slot, ended)) = attempts.next().await else { return result };
            running.retain(|other| *other != subject);
            free.extend(slot.map(Slot::handed_on));
            result = result.and(ended).and_then(|()| self.block_if_spent(&subject).map(drop));
        }
    }

    async fn attempt_task(
        &self,
        subject: Subject,
        slot: Option<Slot>,
    ) -> (Subject, Option<Slot>, Result<()>) {
        if let Some((slot, id)) = slot.as_ref().zip(self.task_id(&subject)) {
            terminal::open_lane(slot.n, &format!("task {id}"));
        }
        let ended = Box::pin(self.attempt_in(slot.as_ref(), subject.clone())).await;
        slot.iter().for_each(|slot| terminal::close_lane(slot.n));
        (subject, slot, ended)
    }

    /// What to start now. What would start, but has had all its attempts, is recorded as blocked.
    fn due(&self, slots: usize, running: &[Subject]) -> Result<Vec<Subject>> {
        loop {
            let (run, settings) = (self.run(), self.settings());
            let due = if settings.implement == Implement::Whole && run.open_attempts().next().is_none() {
                let keys: Vec<String> = run.open_tasks().map(|state| state.key.clone()).collect();
                let is_due = !keys.is_empty() && running.is_empty() && run.blocked.is_empty();
                Vec::from_iter(is_due.then_some(Subject::Tasks { keys }))
            } else {
                // Tasks that could only wait for their budget would get it in no order.
                let room = self.affordable().max(1).saturating_sub(running.len());
                run.tasks_to_start(slots, running).into_iter().take(room).collect()
            };
            drop(run);
            if !due.iter().try_fold(false, |any, subject| self.block_if_spent(subject).map(|it| any || it))? {
                return Ok(due);
            }
        }
    }

    fn block_if_spent(&self, subject: &Subject) -> Result<bool> {
        let run = self.run();
        let is_spent = run.exhausted(subject, self.settings().task_attempts.0)
            && run.tasks_of(subject.keys()).any(TaskState::is_open)
            && run.open_attempts().all(|open| open.subject != *subject);
        drop(run);
        self.record_all(is_spent.then(|| Event::Blocked { subject: subject.clone() })).map(|()| is_spent)
    }

    /// How many calls can hold a reservation at once.
    fn affordable(&self) -> usize {
        let settings = self.settings();
        ((settings.max_cost_usd.0 - self.run().charged_usd()) / settings.max_call_cost_usd.0).ceil() as usize
    }

    pub(in crate::flow) fn slots(&self) -> usize {
        crate::flow::request::slots(&self.settings(), &self.options)
    }

    /// Says where several slots will not do what the user may expect.
    fn mind_slots(&self) {
        let (run, slots) = (self.run(), self.slots());
        if slots == 1 || run.open_tasks().count() < 2 {
            return;
        }
        let guess = match run.plan.order {
            Order::Declared => None,
            Order::Listed => Some("its tasks run one after another"),
            Order::Marks => Some("neighbours that are marked [P] run together"),
            Order::Priorities => Some("stories of equal priority run together"),
        };
        guess.iter().for_each(|guess| tracing::warn!("the plan declares no dependencies, so {guess}"));
        let affordable = self.affordable();
        if (1..slots.min(run.open_tasks().count())).contains(&affordable) {
            tracing::warn!(
                "each call reserves AUTOPILOT_MAX_CALL_COST_USD, so what is left of AUTOPILOT_MAX_COST_USD lets only {affordable} run at once"
            );
        }
    }

    /// Lessons are a help, so the run goes on without a good answer.
    pub(in crate::flow) async fn condense_journal(&self) -> Result<()> {
        if !self.run().journal.has_outgrown_its_place() {
            return Ok(());
        }
        let _turn = self.turn.lock().await;
        let journal = self.run().journal.clone();
        if !journal.has_outgrown_its_place() || self.run().open_attempt().is_some() {
            return Ok(());
        }
        let entries = journal.entries.len();
        let context = Context {
            journal: journal.fresh().into(),
            lessons: journal.lessons.clone(),
            ..self.brief().await?
        };
        let lessons = match self.consult(self.question(Role::Lessons, &entries.to_string(), context)).await {
            Ok(Lessons { lessons }) => lessons,
            Err(error) if Problem::of(&error).kind == Kind::Failed => {
                tracing::warn!("the newest notes stand in for lessons, since {error}");
                journal.newest()
            }
            Err(error) => return Err(error),
        };
        self.record(Event::Condensed { lessons, entries })?;
        self.check_budget()
    }
}
