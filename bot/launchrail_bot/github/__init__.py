"""GitHub as a forge: the App, its requests, and the notices that webhooks and polling bring."""
