"""Real node processes over real DDS, each test in a domain of its own."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from std_srvs.srv import Trigger

from ingp_ros.sampling.decoding import seconds

BLIMP_YAML = Path(__file__).parents[2] / "config" / "blimp.yaml"
_DOMAINS = itertools.cycle([1 + (os.getpid() * 7 + step) % 100 for step in range(100)])


class Process:
    def __init__(self, command, environment, log, **options):
        self._log = log
        with log.open("w") as file:
            self.handle = subprocess.Popen(
                command, env=environment, stdout=file, stderr=file, **options
            )

    @property
    def output(self):
        return self._log.read_text()

    def stop(self, number=signal.SIGINT, timeout=20):
        self.handle.send_signal(number)
        return self.handle.wait(timeout)


class Graph:
    """The test's own node, and the processes that it starts."""

    def __init__(self, folder):
        self.folder, self.processes, domain = folder, [], next(_DOMAINS)
        self.environment = os.environ | {"ROS_DOMAIN_ID": str(domain), "ROS_LOG_DIR": str(folder)}
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, domain_id=domain)
        self.node = rclpy.create_node("tester", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self._diagnostics = self.record("/diagnostics", DiagnosticArray)

    def run(self, command, environment=None, **options):
        log = self.folder / f"process{len(self.processes)}.log"
        self.processes.append(Process(command, environment or self.environment, log, **options))
        return self.processes[-1]

    def start(self, executable, *arguments, **parameters):
        program = f"from ingp_ros.nodes.main import {executable}; {executable}()"
        values = [part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")]
        return self.run(
            [sys.executable, "-c", program, "--ros-args", *map(str, arguments), *values]
        )

    def start_blimp(self, speed, namespace="/", **learner):
        shared = [
            "--params-file",
            BLIMP_YAML,
            "-r",
            f"__ns:={namespace}",
            "-p",
            f"use_sim_time:={speed != 1}",
        ]
        return (
            self.start("learner", *shared, **learner),
            self.start("simulator", *shared, speed=speed),
            self.start("controller", *shared, simulated=True),
        )

    def record(self, topic, kind, qos=2000):
        messages = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def spin(self, duration):
        end = time.monotonic() + duration
        while (left := end - time.monotonic()) > 0:
            self.executor.spin_once(left)

    def until(self, condition, timeout=120):
        end = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < end, "timed out\n" + "\n".join(
                p.output for p in self.processes
            )
            self.spin(0.02)
        return result

    def health(self, name="dynamics_learner"):
        """The latest diagnostics' figures, with its message and level."""
        for status in (s for m in reversed(self._diagnostics) for s in m.status if s.name == name):
            figures = {
                pair.key: pair.value if pair.key == "commands_not_excited" else float(pair.value)
                for pair in status.values
            }
            return figures | {"message": status.message, "level": status.level}
        return {"message": "", "samples_held": 0, "samples_learned": 0}

    def call(self, kind, service, request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        for _ in range(4):  # A reply that comes before DDS has matched its reader is lost.
            self.spin(0.1)
            future, end = client.call_async(request), time.monotonic() + 5
            self.until(lambda future=future, end=end: future.done() or time.monotonic() > end)
            if future.done():
                break
        self.node.destroy_client(client)
        return future.result()

    def get(self, node, name):
        reply = self.call(
            GetParameters, f"{node}/get_parameters", GetParameters.Request(names=[name])
        )
        return parameter_value_to_python(reply.values[0])

    def set(self, node, **values):
        parameters = [Parameter(k, value=v).to_parameter_msg() for k, v in values.items()]
        if len(values) > 1:
            request = SetParametersAtomically.Request(parameters=parameters)
            return self.call(
                SetParametersAtomically, f"{node}/set_parameters_atomically", request
            ).result
        request = SetParameters.Request(parameters=parameters)
        return self.call(SetParameters, f"{node}/set_parameters", request).results[0]

    def trigger(self, service):
        return self.call(Trigger, f"dynamics_learner/{service}", Trigger.Request())

    def close(self):
        for process in self.processes:
            process.handle.terminate()  # A killed one leaves DDS's files in /dev/shm.
        for process in self.processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.handle.wait(3)
            process.handle.kill()
            process.handle.wait()
        self.executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self.context)


def stamp(message):
    return round(seconds(message.header.stamp), 4)


def twist(odometry):
    linear, angular = odometry.twist.twist.linear, odometry.twist.twist.angular
    return [linear.x, linear.y, linear.z, angular.x, angular.y, angular.z]
