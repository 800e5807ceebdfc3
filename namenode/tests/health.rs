//! The count of damaged blocks, which a large namenode reuses for a while.

#[path = "../examples/scale/workload.rs"]
mod workload;

use namenode::Origin;
use protocol::hdfs::calls::GetFsStats;

use workload::{Workload, format, registrations};

fn missing(workload: &mut Workload) -> u64 {
    let origin = Origin {
        user: &workload.user,
        call_id: None,
    };
    let stats = workload.namenode.get_fs_stats(origin, &GetFsStats {});
    stats.unwrap().missing_blocks
}

#[test]
fn a_full_report_has_the_blocks_counted_again() {
    let mut workload = Workload::start(format().unwrap()).unwrap();
    for number in 0..1000 {
        workload.add_file(number).unwrap();
    }
    assert_eq!(missing(&mut workload), 0);
    for empty in registrations() {
        workload.namenode.register(empty).unwrap();
    }
    assert_eq!(missing(&mut workload), 1000);
}
