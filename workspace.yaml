load_from:
  - python_module:
      module_name: dq_location.definitions
      location_name: data-test-scan
