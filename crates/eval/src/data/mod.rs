//! Finding and reading a task's data.

#[cfg(feature = "ask")]
mod download;
mod table;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Task, files};
pub(crate) use table::{Row, Table};

const EXTENSIONS: [&str; 6] = ["jsonl", "jsonl.gz", "json", "json.gz", "csv", "csv.gz"];

/// The files that hold a task's data, by absolute path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Data {
    /// The questions.
    pub questions: PathBuf,
    /// The rows from which worked examples are drawn, if the task shows any.
    pub examples: Option<PathBuf>,
}

impl Data {
    /// Finds a file for each split that the task needs, such as `test.jsonl` and `train.jsonl.gz`,
    /// in `folder` or in its subfolder named after the task or its data set. The path of the
    /// questions' own file is taken too, with the examples beside it.
    pub fn in_folder(task: &Task, folder: &Path) -> Result<Self, Error> {
        let given = std::path::absolute(folder).map_err(Error::io("find", folder))?;
        let file = given.is_file().then_some(&given);
        let folder = file.and_then(|file| file.parent()).unwrap_or(&given);
        let definition = task.definition();
        let data_set = definition.dataset_path.as_deref();
        let subfolders = [
            Some(task.name()),
            data_set.and_then(|set| set.rsplit('/').next()),
        ];

        let mut paths = Vec::new();
        for subfolder in subfolders
            .into_iter()
            .flatten()
            .map(|name| folder.join(name))
        {
            paths.extend(files::list(&subfolder).unwrap_or_default());
        }
        paths.extend(files::list(folder).map_err(|error| no_data(task, error.to_string()))?);
        Self::of_splits(task, |split| {
            if let Some(file) = file.filter(|_| split == task.question_split()) {
                return Ok(file.clone());
            }
            let names = file_names(task, split);
            let is_called = |name| move |path: &&PathBuf| files::name(path).to_lowercase() == name;
            let found = names
                .iter()
                .find_map(|n| paths.iter().find(is_called(n.as_str())));
            found.cloned().ok_or_else(|| {
                let (folder, stems) = (folder.display(), stems(task, split).join("` or `"));
                let problem = format!(
                    "{folder} has no file named `{stems}` that ends in .jsonl, .json or .csv \
                     (gzipped or not); add one, or name another folder"
                );
                no_data(task, problem)
            })
        })
    }

    fn of_splits(
        task: &Task,
        file_of: impl Fn(&str) -> Result<PathBuf, Error>,
    ) -> Result<Self, Error> {
        Ok(Self {
            questions: file_of(task.question_split())?,
            examples: task.example_split().map(file_of).transpose()?,
        })
    }

    /// The questions and the examples.
    pub(crate) fn tables(&self, task: &Task) -> Result<(Table, Table), Error> {
        let read = |path: &Path| {
            let mut table = Table::read(path)?;
            if task.shuffles_choices() {
                table.shuffle_choices()?;
            }
            Ok::<_, Error>(table)
        };
        let examples = self.examples.as_deref().map(read).transpose()?;
        Ok((read(&self.questions)?, examples.unwrap_or_default()))
    }
}

fn no_data(task: &Task, problem: String) -> Error {
    Error::NoData {
        task: task.name().to_owned(),
        problem,
    }
}

/// A data set with one split calls it `train`, and names the file after the subset, as GPQA does.
fn stems<'t>(task: &'t Task, split: &'t str) -> Vec<&'t str> {
    let subset = task.definition().dataset_name.as_deref();
    let subset = subset.filter(|_| split == "train" && split == task.question_split());
    subset.into_iter().chain([split]).collect()
}

/// The lower-case names that the file of a split may have, the likeliest first.
fn file_names(task: &Task, split: &str) -> Vec<String> {
    let stems = stems(task, split).into_iter().map(str::to_lowercase);
    stems
        .flat_map(|stem| EXTENSIONS.map(|extension| format!("{stem}.{extension}")))
        .collect()
}
