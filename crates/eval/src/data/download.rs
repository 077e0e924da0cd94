//! Where a task's data comes from when no folder is given.

use std::path::{Path, PathBuf};

use infersweep_hub::{Hub, Repo};

use super::{Data, file_names, no_data};
use crate::task::definition::{Definition, GPQA_DATA_SET};
use crate::{Error, Task};

/// The hub has GSM8K only as Parquet. These are its authors' own files, at a fixed commit.
const GSM8K_FOLDER: &str = "https://raw.githubusercontent.com/openai/grade-school-math/\
                            3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data";

impl Data {
    /// [`Data::in_folder`] if a folder is given, else [`Data::download`].
    pub fn locate(task: &Task, folder: Option<&Path>) -> Result<Self, Error> {
        match folder {
            Some(folder) => Self::in_folder(task, folder),
            None => Self::download(task),
        }
    }

    /// The task's own `data_files`, or else its data set, which is downloaded once into the hub's
    /// cache and checked against its hash.
    pub fn download(task: &Task) -> Result<Self, Error> {
        Self::of_each(task, |task| {
            Self::of_splits(task, |split| {
                let path = fetch(task, split).map_err(|problem| no_data(task, problem))?;
                std::path::absolute(&path).map_err(Error::io("find", &path))
            })
        })
    }
}

fn fetch(task: &Definition, split: &str) -> Result<PathBuf, String> {
    if let Some(arguments) = &task.dataset_kwargs
        && !arguments.data_files.is_empty()
    {
        let file = arguments.data_files.get(split).map(PathBuf::from);
        return file.ok_or_else(|| format!("add the split `{split}` to its `data_files`"));
    }
    let Some(data_set) = task.dataset_path.as_deref() else {
        return Err("give it a `dataset_path`, or pass a folder with --eval-data".into());
    };
    let hub = Hub::from_env();
    let subset = task.dataset_name.as_deref();
    let file = format!("{}.csv", subset.unwrap_or("gpqa_diamond"));
    match (data_set, subset, gsm8k_hash(split)) {
        ("openai/gsm8k" | "gsm8k", Some("main"), Some(hash)) => hub
            .download(&format!("{GSM8K_FOLDER}/{split}.jsonl"), Some(hash))
            .map_err(|error| {
                format!(
                    "{error}\nWithout a network, copy test.jsonl and train.jsonl from \
                     {GSM8K_FOLDER} into a folder, and pass it with --eval-data."
                )
            }),
        (GPQA_DATA_SET, ..) => Repo::dataset(data_set)
            .and_then(|repo| hub.file(&repo, &file))
            .map_err(|error| {
                format!(
                    "{error}\nGPQA is gated. Accept its terms at \
                     https://huggingface.co/datasets/{data_set} and set HF_TOKEN to a token of \
                     that account, or pass a folder that holds {file} with --eval-data."
                )
            }),
        _ => from_hub(&hub, task, data_set, split).map_err(|problem| {
            format!(
                "{problem}\nSave the split as {split}.jsonl, and pass its folder with --eval-data."
            )
        }),
    }
}

fn gsm8k_hash(split: &str) -> Option<&'static str> {
    match split {
        "test" => Some("3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14"),
        "train" => Some("17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465"),
        _ => None,
    }
}

fn from_hub(hub: &Hub, task: &Definition, data_set: &str, split: &str) -> Result<PathBuf, String> {
    let repo = Repo::dataset(data_set).map_err(|error| error.to_string())?;
    let listed = hub.list(&repo).map_err(|error| error.to_string())?;
    let subset = task.dataset_name.as_deref();
    for wanted in places(subset, &file_names(task, split)) {
        if let Some(file) = listed.iter().find(|file| file.to_lowercase() == wanted) {
            return hub.file(&repo, file).map_err(|error| error.to_string());
        }
    }
    let of_subset = subset.map_or_else(String::new, |name| format!(" of `{name}`"));
    Err(format!(
        "{data_set} has no JSON or CSV file for the split `{split}`{of_subset}, and Parquet is not read."
    ))
}

/// Where a data set may keep a split's file, in lower case. A path that doesn't name the subset is
/// of the default one.
fn places(subset: Option<&str>, names: &[String]) -> Vec<String> {
    let subset = subset.map(str::to_lowercase);
    let own_folder = subset.iter().map(|subset| format!("{subset}/"));
    let folders = own_folder.chain([String::new(), "data/".into()]);
    let paths = folders.flat_map(|folder| names.iter().map(move |name| format!("{folder}{name}")));
    let is_of_subset = |path: &String| match subset.as_deref() {
        None | Some("default" | "main") => true,
        Some(subset) => {
            path.starts_with(&format!("{subset}/")) || path.contains(&format!("{subset}."))
        }
    };
    paths.filter(is_of_subset).collect()
}

#[cfg(test)]
mod tests {
    use super::places;

    #[test]
    fn a_subset_is_never_taken_from_the_file_of_the_whole_data_set() {
        let names = ["test.csv".to_owned()];
        assert_eq!(places(Some("Algebra"), &names), ["algebra/test.csv"]);
        assert_eq!(
            places(Some("main"), &names),
            ["main/test.csv", "test.csv", "data/test.csv"]
        );
        assert!(
            places(Some("algebra"), &["algebra.csv".to_owned()]).contains(&"algebra.csv".into())
        );
    }
}
