"""The frozen, framework-neutral vocabulary that every stage shares."""
