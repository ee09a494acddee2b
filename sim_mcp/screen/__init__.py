"""Reading and driving a lease's screen, through whichever driver its target has."""
