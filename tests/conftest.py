def pytest_collection_modifyitems(items):
    """The estimators do not claim array API support, so scikit-learn's check of it could only skip."""
    items[:] = [item for item in items if "check_array_api_input" not in item.name]
