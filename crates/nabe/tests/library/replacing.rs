//! A model or an index whose file is written by someone else, and the writer that all of them share.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use nabe::writer::Lock;
use nabe::{Error, Index, IndexMetric, Model, Progress};

use crate::support::*;

/// Enough rows of 16 numbers for a file that is mapped.
const ROWS: usize = 9000;

fn saved(folder: &Path, rows: usize, seed: u64) -> PathBuf {
    let path = folder.join(format!("{seed}.nabe"));
    fit(&labelled(&noise(rows, 16, seed), |row| row % 2), "knn:k=3").save(&path).unwrap();
    path
}

/// Windows refuses to cut a mapped file.
#[cfg(unix)]
#[test]
fn a_model_that_is_copied_over_says_so_whatever_the_new_size() {
    let (folder, queries) = (tempfile::tempdir().unwrap(), two_clouds(5, 16, 1.0));
    for rows in [10, ROWS, 2 * ROWS] {
        let path = saved(folder.path(), ROWS, 1);
        let [fresh, used] = [(); 2].map(|()| Model::load(&path).unwrap());
        let grown = used.updated(queries.clone(), nabe::Change::Add, None, &()).unwrap().0;
        used.verify().unwrap();
        fs::copy(saved(folder.path(), rows, 2), &path).unwrap();
        for model in [fresh, used, grown] {
            assert!(matches!(model.predict(&queries, &()), Err(Error::Overwritten)), "{rows}");
            assert!(matches!(model.to_bytes(), Err(Error::Overwritten)), "{rows}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_is_cut_in_the_middle_of_a_search_kills_nothing() {
    struct Cutter(PathBuf);
    impl Progress for Cutter {
        fn is_cancelled(&self) -> bool {
            fs::write(&self.0, "").unwrap();
            false
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, vectors) = (folder.path().join("index"), noise(ROWS, 16, 1).concat());
    let index = Index::new(IndexMetric::Euclidean);
    index.add(&vectors, 16).and_then(|_| index.save(&path)).unwrap();
    let found = Index::open(&path).unwrap().find_cancellable(
        &vectors[..800],
        16,
        &nabe::Query::nearest(3),
        &Cutter(path),
    );
    assert!(matches!(found, Err(Error::Overwritten)));
}

#[test]
fn a_write_into_rows_that_were_checked_is_noticed_but_a_touch_is_no_harm() {
    let (folder, queries) = (tempfile::tempdir().unwrap(), two_clouds(5, 16, 1.0));
    let path = saved(folder.path(), ROWS, 1);
    let model = Model::load(&path).unwrap();
    let (before, mut file) =
        (outputs(&model, &queries), fs::File::options().write(true).open(path).unwrap());
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(outputs(&model, &queries), before);
    file.seek(SeekFrom::Start(500_000)).and_then(|_| file.write_all(&[7; 64])).unwrap();
    drop(file);
    assert!(matches!(model.predict(&queries, &()), Err(Error::Overwritten)));
}

#[test]
fn a_cancelled_save_leaves_the_earlier_file_and_nothing_else() {
    struct OnceWriting<'a>(&'a Path);
    impl Progress for OnceWriting<'_> {
        fn is_cancelled(&self) -> bool {
            // The file, its lock and the draft.
            self.0.read_dir().unwrap().count() == 3
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, progress) = (folder.path().join("file"), OnceWriting(folder.path()));
    fs::write(&path, "earlier").unwrap();
    let of_index = Index::new(IndexMetric::Dot).save_cancellable(&path, true, &progress);
    let of_model = fit(&penguins(), "lda").save_cancellable(&path, &progress);
    assert!(matches!((of_index, of_model), (Err(Error::Cancelled), Err(Error::Cancelled))));
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn an_update_does_not_undo_a_write_that_took_no_lock() {
    let folder = tempfile::tempdir().unwrap();
    let path = saved(folder.path(), 10, 1);
    let (lock, model) = (Lock::acquire(&path).unwrap(), Model::load(&path).unwrap());
    model.save_locked(&lock, true).and_then(|()| model.save_locked(&lock, false)).unwrap();
    fs::rename(saved(folder.path(), 20, 2), &path).unwrap();
    assert!(matches!(model.save_locked(&lock, true), Err(Error::Replaced)));
    assert_eq!(Model::load(&path).unwrap().kept_count(), 20);
    // The lock's holder does not wait for itself.
    model.save(&path).unwrap();
    assert_eq!(Model::load(&path).unwrap().kept_count(), 10);
}

#[cfg(unix)]
#[test]
fn a_save_follows_links_and_a_copy_of_a_private_file_is_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, next, target, copy] =
        ["link", "next", "target", "copy"].map(|it| folder.path().join(it));
    symlink("next", &link).and_then(|()| symlink("target", &next)).unwrap();
    Index::new(IndexMetric::Dot).save(&link).unwrap();
    assert!(link.is_symlink() && next.is_symlink() && target.is_file());

    fs::set_permissions(&target, PermissionsExt::from_mode(0o600)).unwrap();
    Index::open(&link).unwrap().save(&copy).unwrap();
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::remove_file(&target).and_then(|()| symlink("link", &target)).unwrap();
    let refusal = Index::new(IndexMetric::Dot).save(&link).unwrap_err();
    assert_eq!(refusal.to_string(), "its links form a loop");
}
