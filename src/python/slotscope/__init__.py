"""The pytest plugin of slotscope. It records; the `slotscope` program does all the arithmetic."""
