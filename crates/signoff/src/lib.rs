//! Gathers a pull request's evidence from GitHub and gives a repeatable sign-off verdict.
