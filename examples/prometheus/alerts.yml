groups:
  - name: softgauge
    rules:
      # Needs a limit saved with the model: PATCH /v1/models/NAME {"limit": 12}.
      - alert: LimitLikelyExceeded
        expr: softgauge_model_exceedance > 0.5
        for: 10m
        annotations:
          summary: "{{ $labels.model }} is above its limit, with a chance of {{ $value | humanizePercentage }}"

      - alert: SensorNotGood
        expr: softgauge_model_reason == 1
        for: 30m
        annotations:
          summary: "{{ $labels.model }} is in doubt: {{ $labels.code }} {{ $labels.column }}"

      - alert: ModelDrifted
        expr: softgauge_model_drifted == 1
        for: 1h
        annotations:
          summary: "{{ $labels.model }} has drifted, and should be retrained"

      - alert: ConnectorDown
        expr: softgauge_connector_connected == 0
        for: 2m
        annotations:
          summary: "The connector {{ $labels.connector }} is not connected"

      - alert: ChannelFailing
        expr: softgauge_channel_failures > 0 and softgauge_channel_waiting > 0
        for: 10m
        annotations:
          summary: "Events do not reach the channel {{ $labels.channel }}"

      # Meanwhile the models' gauges keep old values, and softgauge's own alerts are not judged.
      - alert: EngineDown
        expr: softgauge_engine_up == 0
        for: 2m
        annotations:
          summary: "No engine evaluates the models of {{ $labels.instance }}, or its database is down"

      # Without this, the other alerts would fall silent with the service.
      - alert: SoftgaugeDown
        expr: up{job="softgauge"} == 0
        for: 2m
        annotations:
          summary: "softgauge at {{ $labels.instance }} cannot be scraped"
