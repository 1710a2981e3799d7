"""From traces to comparisons and verdicts. Nothing here touches a file or a process."""
