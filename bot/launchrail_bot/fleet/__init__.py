"""What runners talk to: claims, leases, results and the git gateway."""
