// What differs between the protocols, as far as a person has to know it.
import { h } from "../../lib/dom.js";
import { field, input, numberIn, numberInput, select } from "../../lib/forms.js";

/** "place#name=value&name=value", without the options that are left empty. */
function withOptions(place, options) {
  const given = new URLSearchParams(Object.entries(options).filter(([, value]) => value !== undefined && value !== ""));
  return given.size ? `${place}#${given}` : place;
}

function topicFields() {
  const topic = input({ required: true, placeholder: "plant/flow" });
  const [value, time, quality] = ["value", "time", "quality"].map((placeholder) => input({ placeholder }));
  const fields = [
    field("Topic", topic),
    field("Path to the value", value, "Only for messages in JSON, as in probes.0.o2."),
    field("Path to the time", time),
    field("Path to the quality", quality),
  ];
  const read = () => withOptions(topic.value.trim(), { value: value.value, time: time.value, quality: quality.value });
  return { fields, read, name: () => value.value.split(".").at(-1) || topic.value.trim().split("/").at(-1) };
}

function registerFields() {
  const kind = select(Object.entries({ holding: "Holding (4xxxx)", input: "Input (3xxxx)" }));
  const place = numberInput({ required: true, min: 0, max: 65_535, step: 1 });
  const type = select(["int16", "uint16", "int32", "uint32", "float32"]);
  const order = select(Object.entries({ "": "High word first", little: "Low word first" }));
  const [scale, offset] = [numberInput({ placeholder: "1" }), numberInput({ placeholder: "0" })];
  const unit = numberInput({ min: 0, max: 255, step: 1, placeholder: "1" });
  const fields = [
    field("Kind of register", kind),
    field("Register", place, "Counted from 0: a manual's 40001 is 0."),
    field("Type", type),
    field("Word order", order, "Makers differ, so check a known value."),
    h(".pair", field("Multiply by", scale), field("Then add", offset)),
    field("Device id", unit),
  ];
  const numbers = () => ({ scale: numberIn(scale), offset: numberIn(offset), unit: numberIn(unit) });
  const read = () =>
    withOptions(`${kind.value}:${numberIn(place)}`, { type: type.value, word_order: order.value, ...numbers() });
  return { fields, read, name: () => `${kind.value}_${numberIn(place)}` };
}

function nodeFields() {
  const node = input({ required: true, placeholder: "ns=2;s=flow" });
  return {
    fields: [field("Node id", node)],
    read: () => node.value.trim(),
    name: () => node.value.trim().split(/[=.]/).at(-1),
  };
}

/** `addressFields()` gives the `fields` for one address, with `read()` for it and `name()` for a column of its own. */
export const PROTOCOLS = {
  opcua: { title: "OPC UA", scheme: "opc.tcp", port: 4840, output: "ns=2;s=estimate", addressFields: nodeFields },
  mqtt: { title: "MQTT", scheme: "mqtts", port: 8883, output: "softgauge/tn", addressFields: topicFields },
  modbus: {
    title: "Modbus TCP",
    scheme: "modbus",
    port: 502,
    output: "holding:100#type=float32",
    addressFields: registerFields,
  },
};
