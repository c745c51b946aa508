# Shoal mounts a subclass of this row's file provider in its place.
- { id: fs-sandbox, disabled: true }

- insert:
    - { id: shoal, name: dsh-shoal }

# dsh only warns when a plugin fails to load. This makes it refuse to run sessions unprotected.
- { id: agent-loop, inject: [shoal] }
