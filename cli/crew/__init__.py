"""`fairway crew`: a supervisor that starts an agent whenever `next` would have work for one."""
