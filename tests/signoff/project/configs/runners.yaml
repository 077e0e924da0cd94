labels:
  b200: [b200-lab_0]
  cluster:b300-lab: [b300-lab_0]
hardware:
  cluster:b300-lab:
    available-cpu-dram-mib: 2_000_000
    gpus-per-node: 8
