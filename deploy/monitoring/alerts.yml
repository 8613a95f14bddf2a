groups:
  - name: promptherd
    rules:
      - alert: PromptherdDown
        expr: up{job="promptherd"} == 0
        for: 5m # Workers give up after their pool's orphan_timeout, which is ten minutes by default.
        annotations:
          summary: The server at {{ $labels.instance }} does not answer.

      - alert: PromptherdStalled
        expr: >
          promptherd_workers > 0
          and on (instance) promptherd_prompts{state="running"} > 0
          and on (instance) changes(promptherd_prompts{state="done"}[30m]) == 0
        for: 30m
        annotations:
          summary: Workers hold prompts and finish none. `promptherd status` says why.

      - alert: PromptherdPromptsFail
        expr: delta(promptherd_campaign_prompts{state="failed"}[15m]) > 0
        annotations:
          summary: Prompts of campaign {{ $labels.campaign }} have failed.

      - alert: PromptherdGpuIdle
        expr: avg_over_time(promptherd_gpu_sm_utilization_ratio[10m]) < 0.1
        for: 20m
        annotations:
          summary: Job {{ $labels.job_id }} holds a GPU on {{ $labels.host }} and hardly uses it.
