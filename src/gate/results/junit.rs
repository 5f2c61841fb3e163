//! Reads JUnit XML, in the dialects that test runners write.

use std::collections::BTreeMap;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::scan::{MAX_DEPTH, key, number, path, portable_path};
use super::suite::{Suite, Sum, record_worst};
use super::{Counts, Results, TestStatus, node};

/// Returns the sum of these reports, or `None` if none is readable. A damaged report is left out whole.
pub fn junit(reports: &[&str]) -> Option<Results> {
    let mut sum = Sum::default();
    let mut is_any_readable = false;
    for suite in reports.iter().map(|report| read(report)) {
        is_any_readable |= suite.is_some();
        sum.add(suite.unwrap_or_default());
    }
    if is_any_readable { Some(sum.finish()) } else { None }
}

#[derive(Default)]
struct Report {
    suite: Suite,
    /// The names of the open `testsuite` elements.
    groups: Vec<String>,
    /// The counts that the latest `testsuite` declares. They are dropped once a test case is found in it.
    declared: Option<Counts>,
    /// The sum of the declared counts of suites that list no test case.
    unnamed: Counts,
    case: Option<Case>,
    /// pytest's tests by key. pytest writes another case for each retry and for a failed teardown, so cases
    /// of one name are one test.
    pytest_tests: BTreeMap<String, TestStatus>,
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
    let mut report = Report::default();
    let mut depth = 0usize;
    let mut has_suite = false;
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
            Event::Eof if has_suite && depth == 0 => return Some(report.finish()),
            Event::Eof => return None,
            _ => {}
        }
    }
}

impl Report {
    fn open(&mut self, element: &BytesStart) {
        let text = |name| attribute(element, name).unwrap_or_default();
        match (element.local_name().as_ref(), &mut self.case) {
            ("testsuite", _) => {
                let number_of = |name| number(&text(name)).map_or(0, |(n, _)| n);
                let failed = number_of("failures").saturating_add(number_of("errors"));
                self.declared = Some(Counts::out_of(number_of("tests"), failed, number_of("skipped")));
                self.groups.push(portable_path(&text("name")).to_owned());
            }
            ("testcase", _) => {
                let status = match text("status").as_str() {
                    "notrun" | "disabled" | "skipped" => TestStatus::Skipped,
                    "fail" | "failed" => TestStatus::Failed,
                    _ => TestStatus::Passed,
                };
                let class = text("classname");
                let name = text("name");
                // A case may stand for a whole file. Node gives it the class "test", and Vitest repeats its
                // name as the class.
                let is_file = (class == "test" || class == name) && node::is_file(&name);
                self.case = Some(Case { class, name, status, is_todo: false, is_file });
                self.declared = None;
            }
            // `flakyFailure` and `rerunFailure` describe earlier tries, so they are not read.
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
                record_worst(&mut self.pytest_tests, &key(&case.class, &case.name), status);
                return;
            }
            // The class is preferred, as some tools name a suite after whichever test comes first.
            let key = match case.class.as_str() {
                _ if case.is_file => portable_path(&case.name).to_owned(),
                "" | "test" => path(&self.groups[..self.groups.len().min(MAX_DEPTH)], &case.name),
                class => key(portable_path(class), without_index(&case.name)),
            };
            self.suite.tests.push((key, status));
        }
    }

    fn finish(mut self) -> Suite {
        self.suite.tests.extend(self.pytest_tests);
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
    let after_number = name.strip_prefix('[').and_then(number).map(|(_, rest)| rest);
    if let Some(rest) = after_number.and_then(|rest| rest.strip_prefix("] ")) {
        return rest;
    }
    match name.rsplit_once('[') {
        Some((method, index)) if method.ends_with([')', '}']) && matches!(number(index), Some((_, "]"))) => {
            method
        }
        _ => name,
    }
}
