"""The Ray stages: placement, resources and retries around the library."""
