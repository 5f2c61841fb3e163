//! Finding the tests of a project, wherever it lies in the repository.
