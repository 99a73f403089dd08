# `serve` and `node` report the same facts about a run, so those rules alert once for all instances.
groups:
  - name: fedseal
    rules:
      - alert: ProcessDown
        expr: up{job="fedseal"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log, and start it again."

      - alert: ChainUnreachable
        expr: fedseal_chain_up == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} can't follow the chain. Check its RPC."

      - alert: RunWaiting
        expr: max by (run) (fedseal_run_state{state="waiting"}) == 1
        for: 30m
        annotations:
          summary: "Run {{ $labels.run }} is below its quorum. `fedseal status` names the absentees."

      - alert: RoundOverdue
        expr: time() - max by (run) (fedseal_deadline_timestamp_seconds) > 120
        annotations:
          summary: "Run {{ $labels.run }} is past its deadline, and no validator has moved it on."

      - alert: RoundStuck
        expr: |
          time() - max by (run) (fedseal_phase_start_timestamp_seconds) > 900
            and on (run) fedseal_phase{phase=~"check|open"} == 1
        annotations:
          summary: "Run {{ $labels.run }} has waited 15 minutes for validators. `fedseal status` names them."

      - alert: NoSpareValidator
        expr: min by (run) (fedseal_validators_spare) < 1 and on (run) fedseal_run_state{state="running"} == 1
        for: 10m
        annotations:
          summary: "Run {{ $labels.run }} halts if one more validator fails."

      - alert: MemberAbsent
        expr: min by (run, member) (fedseal_member_present) == 0 and on (run) fedseal_run_state{state="running"} == 1
        for: 10m
        annotations:
          summary: "Run {{ $labels.run }} no longer waits for {{ $labels.member }}."

      - alert: UpdatesRefused
        expr: max by (run, member) (increase(fedseal_updates_total{state="refused"}[1h])) > 1.5
        annotations:
          summary: "Updates from {{ $labels.member }} keep being refused. `fedseal status` says why."

      - alert: ModelUnchanged
        expr: max by (run, outcome) (increase(fedseal_rounds_total{outcome!="updated"}[1h])) > 1.5
        annotations:
          summary: "Rounds of run {{ $labels.run }} keep ending as {{ $labels.outcome }}."
