import numpy as np
import pytest

from ingp_ros.sampling.decoding import POSE, BadMessage, signal_decoder, state_decoder

bags = pytest.importorskip("bags")
ARRAY = "std_msgs/msg/Float64MultiArray"
JOINTS = "sensor_msgs/msg/JointState"


@pytest.mark.parametrize(
    ("source", "kind", "values", "name", "count"),
    [
        ("a/cmd", "geometry_msgs/msg/Twist", {"angular.z": 2.0}, "cmd.angular.z", 6),
        ("/cmd", "geometry_msgs/msg/TwistStamped", {"twist.angular.z": 2.0}, "cmd.angular.z", 6),
        ("cmd", "geometry_msgs/msg/Wrench", {"force.x": 2.0}, "cmd.force.x", 6),
        (
            "cmd:wrench.torque",
            "geometry_msgs/msg/WrenchStamped",
            {"wrench.torque.y": 2.0},
            "cmd.torque.y",
            3,
        ),
        ("cmd", "std_msgs/msg/Float32", {"data": 2.0}, "cmd", 1),
        ("cmd", "std_msgs/msg/Float64MultiArray", {"data": np.array([0.0, 2.0])}, "cmd[1]", 2),
        ("cmd:data[1]", "std_msgs/msg/Int16MultiArray", {"data": np.array([0, 2])}, "cmd[1]", 1),
        (
            "joy",
            "sensor_msgs/msg/Joy",
            {"axes": np.array([2.0]), "buttons": np.ones(3)},
            "joy.axes[0]",
            1,
        ),
        ("cmd", JOINTS, {"name": ["b", "a"], "effort": np.array([2.0, 1.0])}, "cmd.b.effort", 2),
        ("battery:voltage", "sensor_msgs/msg/BatteryState", {"voltage": 2.0}, "battery.voltage", 1),
    ],
)
def test_commands(source, kind, values, name, count):
    reading = signal_decoder(source, kind)(bags.build(kind, values))
    assert len(reading.names) == count and reading.values[reading.names.index(name)] == 2


def test_joints_go_by_name_and_unmeasured_fields_are_left_out():
    def read(names, positions):
        values = {"name": names, "position": np.array(positions), "effort": np.full(2, np.nan)}
        return state_decoder(JOINTS)(bags.build(JOINTS, values))

    assert read(["a", "b"], [1.0, 2.0]) == read(["b", "a"], [2.0, 1.0])
    assert read(["a", "b"], [1.0, 2.0]).names == ("a.position", "b.position")
    with pytest.raises(BadMessage, match="2 names but 1"):
        read(["a", "b"], [1.0])


def test_mistakes_are_named():
    kind = "sensor_msgs/msg/BatteryState"
    with pytest.raises(BadMessage, match="did you mean 'voltage'"):
        signal_decoder("battery:votage", kind)(bags.build(kind))
    with pytest.raises(ValueError, match="mixes frames"):
        state_decoder("tf2_msgs/msg/TFMessage")
    with pytest.raises(BadMessage, match="quaternion"):
        state_decoder("geometry_msgs/msg/PoseStamped")(bags.build("geometry_msgs/msg/PoseStamped"))


@pytest.mark.parametrize(
    ("field", "indices"),
    [("data[-1]", [3]), ("data[1:3]", [1, 2]), ("data[::2]", [0, 2]), ("data/2,data[0]", [2, 0])],
)
def test_indices_and_slices_are_pythons(field, indices):
    message = bags.build(ARRAY, {"data": np.arange(4.0)})
    reading = signal_decoder(f"cmd:{field}", ARRAY)(message)
    assert reading[:2] == (tuple(f"cmd[{index}]" for index in indices), indices)


@pytest.mark.parametrize(
    "field",
    ["data[4]", "data[-5]", "data[2:9]", "data[2:2]", "data[1", "data[1]x", "data[1.5]", "."],
)
def test_a_field_that_is_not_there_is_never_read_as_another(field):
    with pytest.raises(ValueError, match=r"is not a field|has 4 elements"):
        signal_decoder(f"cmd:{field}", ARRAY)(bags.build(ARRAY, {"data": np.arange(4.0)}))


def test_a_pose_inside_a_message_is_a_body():
    poses = [
        bags.build("geometry_msgs/msg/Pose", {"position.x": x, "orientation.w": 1.0})
        for x in (1.0, 2.0)
    ]
    kind = "geometry_msgs/msg/PoseArray"
    reading = state_decoder(kind, "poses[1]")(bags.build(kind, {"poses": poses}))
    assert reading[:2] == (POSE, [2.0, 0, 0, 0, 0, 0])
