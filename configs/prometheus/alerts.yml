# Example alerts on the metrics of gemm-runner's fleet, show and check. The times suit a nightly job.
groups:
  - name: gemm-runner
    rules:
      - alert: GemmRunnerFault
        expr: gemm_runner_findings{severity="fault"} > 0
        labels: {level: critical}
        annotations:
          summary: "gemm-runner {{ $labels.command }} found {{ $value }} of kind {{ $labels.kind }}"

      - alert: GemmRunnerDrainHost
        expr: gemm_runner_host_drain == 1
        labels: {level: critical}
        annotations:
          summary: "{{ $labels.host }} has a fault of hardware"

      # A fault can outrank a gap in the exit code, so this looks at both.
      - alert: GemmRunnerIncomplete
        expr: gemm_runner_gaps > 0 or gemm_runner_exit_code > 1
        labels: {level: warning}
        annotations:
          summary: "gemm-runner {{ $labels.command }} could not judge everything"

      - alert: GemmRunnerUnchecked
        expr: gemm_runner_unchecked_results > 0
        labels: {level: warning}
        annotations:
          summary: "{{ $value }} results were timed, but not checked"

      - alert: GemmRunnerNothingRan
        expr: gemm_runner_results{status="ok"} == 0 or gemm_runner_devices{command="check"} == 0
        labels: {level: warning}
        annotations:
          summary: "gemm-runner {{ $labels.command }} has no good result"

      # The file is still written, but from old logs. A time far ahead is a wrong clock.
      - alert: GemmRunnerNoRecentRun
        expr: >-
          time() - gemm_runner_last_complete_run_timestamp_seconds > 36 * 3600
          or gemm_runner_last_complete_run_timestamp_seconds - time() > 3600
        labels: {level: warning}
        annotations:
          summary: "No run was complete in the last 36 hours, or a clock is wrong"

      # The command no longer runs, or fails before it writes, and its last verdict stays. A check
      # of idle nodes may have to wait for days.
      - alert: GemmRunnerStaleFile
        expr: >-
          time() - gemm_runner_written_timestamp_seconds{command!="check"} > 36 * 3600
          or time() - gemm_runner_written_timestamp_seconds{command="check"} > 7 * 86400
          or gemm_runner_written_timestamp_seconds - time() > 3600
        labels: {level: warning}
        annotations:
          summary: "The metrics of gemm-runner {{ $labels.command }} are old, or a clock is wrong"

      # There are no metrics at all, or a file that was there in the last two days is gone.
      - alert: GemmRunnerAbsent
        expr: >-
          absent(gemm_runner_exit_code)
          or (max_over_time(gemm_runner_exit_code[2d]) unless gemm_runner_exit_code)
        for: 15m
        labels: {level: warning}
        annotations:
          summary: "Metrics of gemm-runner are missing"
