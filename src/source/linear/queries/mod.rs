//! The GraphQL documents. Each is a file of this folder, so that a test can check all of them against Linear's schema.

pub const TICKET: &str = concat!(include_str!("ticket.graphql"), include_str!("fragments.graphql"));
pub const MORE_COMMENTS: &str =
    concat!(include_str!("more_comments.graphql"), include_str!("fragments.graphql"));
pub const PROJECT: &str = include_str!("project.graphql");
pub const WORKFLOW: &str = include_str!("workflow.graphql");
pub const SET_STATE: &str = include_str!("set_state.graphql");
pub const ATTACH: &str = include_str!("attach.graphql");
pub const ADD_COMMENT: &str = include_str!("add_comment.graphql");
pub const EDIT_COMMENT: &str = include_str!("edit_comment.graphql");

#[cfg(test)]
mod tests {
    use std::fs::read_to_string;
    use std::path::PathBuf;

    use apollo_compiler::{ExecutableDocument, Schema};

    use crate::model::text::pattern;

    fn files(pattern: &str) -> Vec<PathBuf> {
        let top = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
        glob::glob(&format!("{top}/{pattern}")).unwrap().map(Result::unwrap).collect()
    }

    #[test]
    #[ignore = "needs LINEAR_SCHEMA, the path of Linear's published schema"]
    fn every_document_fits_linears_schema() {
        let path = std::env::var("LINEAR_SCHEMA").expect("LINEAR_SCHEMA names the schema's file");
        let schema = Schema::parse_and_validate(read_to_string(&path).unwrap(), &path).unwrap();
        let fault = |text: &str| {
            let checked = ExecutableDocument::parse_and_validate(&schema, text, "document");
            checked.err().map(|invalid| invalid.errors.to_string())
        };
        assert!(fault("{ viewer { noSuchField } }").is_some(), "a wrong document has to fail");

        let mut documents = files("src/source/linear/queries/*.graphql");
        documents.retain(|file| !file.ends_with("fragments.graphql"));
        assert!(!documents.is_empty());
        for file in documents {
            let mut text = read_to_string(&file).unwrap();
            // A fragment that is not used is an error too, so only a document that uses the shared ones gets them.
            let spreads = pattern!(r"\.\.\.(\w+)");
            if spreads.captures_iter(&text).any(|name| !text.contains(&format!("fragment {} ", &name[1]))) {
                text += include_str!("fragments.graphql");
            }
            if let Some(fault) = fault(&text) {
                panic!("{}:\n{fault}", file.display());
            }
        }
    }

    #[test]
    fn no_document_hides_in_the_code() {
        let operation = pattern!(r#""\s*(?:query|mutation) \w+\s*[({{]"#);
        let mut sources = files("src/source/**/*.rs");
        assert!(!sources.is_empty());
        sources.retain(|file| operation.is_match(&read_to_string(file).unwrap()));
        assert!(sources.is_empty(), "move the GraphQL of {sources:?} to the queries folder");
    }
}
