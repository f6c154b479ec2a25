"""What every test needs of the process that runs it."""

import signal

# Under nohup or in the background these arrive ignored, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
for inherited in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
    signal.signal(inherited, signal.SIG_DFL)
