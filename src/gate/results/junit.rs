//! JUnit XML, in the dialects that runners write.

use std::collections::BTreeMap;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::scan::{MAX_DEPTH, key, number, path, portable};
use super::suite::{Suite, Sum, worsen};
use super::{Counts, Results, TestStatus, node};

/// The sum of these reports, or `None` if none is readable. One that is torn is left out whole.
pub fn junit(reports: &[&str]) -> Option<Results> {
    let (mut sum, mut is_readable) = (Sum::default(), false);
    for suite in reports.iter().map(|report| read(report)) {
        is_readable |= suite.is_some();
        sum.add(suite.unwrap_or_default());
    }
    is_readable.then(|| sum.finish())
}

#[derive(Default)]
struct Report {
    suite: Suite,
    /// The names of the open `testsuite` elements.
    groups: Vec<String>,
    /// What the latest `testsuite` declares, for as long as no test case has turned up in it.
    declared: Option<Counts>,
    unnamed: Counts,
    case: Option<Case>,
    /// pytest writes a case for each try and for a failed teardown. Its names are unique otherwise.
    of_pytest: BTreeMap<String, TestStatus>,
}

struct Case {
    class: String,
    name: String,
    status: TestStatus,
    is_todo: bool,
    is_file: bool,
}

fn read(xml: &str) -> Option<Suite> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut report, mut depth, mut has_suite) = (Report::default(), 0usize, false);
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) => {
                depth += 1;
                has_suite |= matches!(element.local_name().as_ref(), "testsuite" | "testsuites");
                report.open(&element);
            }
            Event::End(element) => {
                depth = depth.checked_sub(1)?;
                report.close(element.local_name().as_ref());
            }
            Event::Eof => return (has_suite && depth == 0).then(|| report.finish()),
            _ => {}
        }
    }
}

impl Report {
    fn open(&mut self, element: &BytesStart) {
        let text = |name| attribute(element, name).unwrap_or_default();
        match (element.local_name().as_ref(), &mut self.case) {
            ("testsuite", _) => {
                let figure = |name| number(&text(name)).map_or(0, |(n, _)| n);
                let failed = figure("failures").saturating_add(figure("errors"));
                self.declared = Some(Counts::out_of(figure("tests"), failed, figure("skipped")));
                self.groups.push(portable(&text("name")).to_owned());
            }
            ("testcase", _) => {
                let status = match text("status").as_str() {
                    "notrun" | "disabled" | "skipped" => TestStatus::Skipped,
                    "fail" | "failed" => TestStatus::Failed,
                    _ => TestStatus::Passed,
                };
                let (class, name) = (text("classname"), text("name"));
                // Node gives every case the class "test". Vitest names a file that did not load twice.
                let is_file = (class == "test" || class == name) && node::is_file(&name);
                self.case = Some(Case { class, name, status, is_todo: false, is_file });
                self.declared = None;
            }
            // `flakyFailure` and `rerunFailure` are earlier tries, and do not decide.
            ("failure" | "error", Some(case)) => {
                case.status = TestStatus::Failed;
                self.suite.build_failed |= case.is_file
                    || text("message") == "collection failure"
                    || case.class.contains("_FailedTest")
                    || case.class.starts_with("Test suite failed to run");
            }
            ("skipped", Some(case)) => {
                case.status = case.status.min(TestStatus::Skipped);
                case.is_todo |= text("type") == "todo";
            }
            _ => {}
        }
    }

    fn close(&mut self, element: &str) {
        if element == "testsuite" {
            self.groups.pop();
            self.unnamed = self.unnamed.plus(self.declared.take().unwrap_or_default());
        } else if element == "testcase"
            && let Some(case) =
                self.case.take().filter(|case| !case.is_file || case.status != TestStatus::Passed)
        {
            let status = if case.is_todo { TestStatus::Skipped } else { case.status };
            if self.groups.last().is_some_and(|group| group == "pytest") {
                return worsen(&mut self.of_pytest, &key(&case.class, &case.name), status);
            }
            // The class is preferred, as some tools name a suite after whichever test comes first.
            let key = match case.class.as_str() {
                _ if case.is_file => portable(&case.name).to_owned(),
                "" | "test" => path(&self.groups[..self.groups.len().min(MAX_DEPTH)], &case.name),
                class => key(portable(class), without_index(&case.name)),
            };
            self.suite.tests.push((key, status));
        }
    }

    fn finish(mut self) -> Suite {
        self.suite.tests.extend(self.of_pytest);
        let suite = Suite { build_failed: self.suite.build_failed, ..Suite::named(self.suite.tests) };
        Suite { counts: suite.counts.map(|named| named.plus(self.unnamed)), ..suite }
    }
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let attribute = element.try_get_attribute(name).ok()??;
    let value =
        attribute.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| attribute.value.clone());
    Some(crate::model::text::plain(&value).into_owned())
}

/// Drops JUnit 5's position from `[2] a, b` and `adds(int)[2]`, which shifts when a case is inserted.
pub(super) fn without_index(name: &str) -> &str {
    let leading = name.strip_prefix('[').and_then(number).and_then(|(_, rest)| rest.strip_prefix("] "));
    let trailing = || {
        let (method, index) = name.rsplit_once('[')?;
        (method.ends_with([')', '}']) && matches!(number(index), Some((_, "]")))).then_some(method)
    };
    leading.or_else(trailing).unwrap_or(name)
}
