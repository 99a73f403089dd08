"""What the admin does: deploy a federation, admit members, and propose and steer runs."""
