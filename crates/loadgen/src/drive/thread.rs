//! One timing thread, from its runtime's start to its record.

use std::io;
use std::rc::Rc;
use std::sync::{Arc, mpsc};

use tokio::task::LocalSet;

use super::lane::{Lane, Workload};
use super::local::{Local, TICK, cpu_time};
use super::pace::Pace;
use super::shared::{OnDrop, Shared, Signal};
use crate::{Ending, Samples};

pub(super) fn run<W: Workload>(
    workload: &Arc<W>,
    shared: &Arc<Shared>,
    index: usize,
    signals: mpsc::Sender<Signal>,
) -> io::Result<Samples> {
    let give_up = || shared.halt(Ending::Aborted("a timing thread failed".to_owned()));
    let _guard = OnDrop(|| {
        if std::thread::panicking() {
            give_up();
        }
    });
    let pace = Pace::default();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .on_thread_park(pace.before_waiting())
        .build();
    let runtime = runtime.inspect_err(|_| give_up())?;
    let lanes = (index..shared.setup.lanes).step_by(shared.counters.len());
    let local = Rc::new(Local::new(shared, index, lanes.len(), signals, pace));
    let mut tasks = LocalSet::new();
    let (workload, starter) = (Arc::clone(workload), Rc::clone(&local));
    tasks.spawn_local(async move {
        let connected = starter.connect().await;
        let _ = starter.signals.send(Signal::Connected(connected));
        let _ = starter
            .shared
            .connected
            .subscribe()
            .wait_for(|&all| all)
            .await;
        for index in lanes {
            let lane = Lane::new(Rc::clone(&starter), index);
            let workload = Arc::clone(&workload);
            lane.clone().spawn(async move || {
                workload.lane(lane.clone()).await;
                // A lane that ends early must not hold up the others.
                lane.start().await;
            });
        }
    });
    runtime.block_on(async move {
        let mut halted = shared.halted.subscribe();
        tokio::select! {
            // The timer goes first, so that a delay just before the last reply is recorded too.
            biased;
            () = local.watch_own_lag() => {}
            _ = halted.wait_for(|&halted| halted) => {}
            () = &mut tasks => {}
        }
        let busy = local
            .started
            .get()
            .map(|(at, cpu)| (cpu_time() - cpu, at.elapsed()));
        // Requests still in flight record themselves as they are dropped.
        drop(tasks);
        let mut record = local.record.take();
        let busy = busy.map(|(cpu, wall)| (cpu, cpu.div_duration_f64(wall.max(TICK))));
        record.effort.threads.extend(busy);
        Ok(record)
    })
}
