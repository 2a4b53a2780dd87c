"""The device interface, and one folder for each device."""
