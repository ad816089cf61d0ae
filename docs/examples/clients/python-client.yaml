# Settings for openapi-python-client.

# The routes that take a file accept YAML as well as JSON, and the generator warns of YAML. JSON is
# valid YAML, so the client can send it under either name.
content_type_overrides:
  application/yaml: application/json

# The generator names a variable after each model's module. These models have a field of that same
# name, which mypy refuses.
class_overrides:
  Events: {module_name: events_model}
  Looks: {module_name: looks_model}
  Ports: {module_name: ports_model}

# Without a pyproject.toml, ruff's default fixes would rewrite client.py so that mypy refuses it.
post_hooks:
  - ruff check --isolated --no-cache --select F,I --fix-only .
  - ruff format --isolated --no-cache .
