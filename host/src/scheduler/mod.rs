//! The owners of the work-stealing deque and of the scheduler.
