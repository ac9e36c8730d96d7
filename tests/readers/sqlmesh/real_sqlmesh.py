"""Run by SQLMesh's own interpreter: builds a project, and prints which audits of each model fail."""

import json
import sys

if __name__ == "__main__":
    from sqlmesh import Context

    context = Context(paths=sys.argv[1])
    context.plan(auto_apply=True, no_prompts=True)
    verdicts = {}
    for snapshot in context.snapshots.values():
        results = context.snapshot_evaluator.audit(snapshot=snapshot, snapshots=context.snapshots)
        verdicts[snapshot.node.name] = [[result.audit.name, bool(result.count)] for result in results]
    print("\n" + json.dumps(verdicts))
