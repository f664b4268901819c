// The workloads are in the folders beside this file.
