"""From a delivery to a decision: receive, sort, gather, route."""
