"""The kernel's driver in C. `edge_app.board.driver` calls it."""
