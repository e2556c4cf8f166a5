"""Keep work in its run when it is handed to another thread, another process or a task queue."""
