"""What the dashboards, the alerts and the metric reference are generated from."""
