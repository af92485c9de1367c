"""Speed and quality benchmarks. Run `python -m benchmarks` on an idle machine.

Each suite is a function of `data_directory` (the public data sets), `work_directory` (temporary and empty) and `rounds`
(the number of timed repetitions). It prints its measurements and returns its `PerformanceTarget`s.
"""
