"""Lists the words of a log's headers in English, French, Spanish, German and Chinese, without accents."""

# Pieces may run together, as in "Feuchtesollwert" or 湿度设定值.
PIECES = {
    "humidity": "rh hum humi humid humidity humidite hygro hygrometrie humedad feuchte feuchtigkeit "
    "湿度 濕度",
    "temperature": "temp amtemp tmp temperature temperatur temperatura celsius fahrenheit degc degf "
    "温度 溫度",
    # These name a quantity only among known words: "hr" may be hours.
    "hr": "hr",
    "t": "t",
    "setpoint": "set setpoint setting sp sv target consigne cons cible consigna ajuste objetivo deseada "
    "nominal desired csg demandee souhaitee programada fijada soll sollw vorgabe fuhrungsgrosse "
    "设定 設定 设置 目标 给定 预设",
    "ambient": "ambient amb room out outside outdoor ext external lab laboratory ambiant ambiante ambiance "
    "exterieur exterieure salle labo laboratoire ambiente ambiental exterior externa sala laboratorio "
    "umgebung umgebungs raum aussen extern labor 环境 環境 室外 箱外 舱外 房间 实验室",
    "reference": "ref reference referencia patron etalon referenz 参考 参比 标准",
    "chamber": "chamber cabinet chambre enceinte etuve camara cabina kammer schrank prufraum pruefraum "
    "箱内 舱内 仓内 箱体 试验箱 气候箱 气候舱 试验舱",
    "plain": "relative rel air read reading pv value val actual act measured measure measurement current dis "
    "in int inside indoor internal process avg average mean smp pct percent point deg degree degrees c f "
    "mes mesure mesures mesuree lue relevee valeur reel reelle actuelle interieur interieure moyenne "
    "relativa aire medida medido medicion valor real leida lectura interior interna media promedio punto "
    "luft ist istw regelgrosse wert mess gemessen aktuell aktuelle innen mittel grad klima pruf "
    "相对 相對 空气 实际 实测 测定 过程 反馈 实时 测量 检测 当前 显示 干球 室内 平均 值",
    "instrument": "probe sensor logger ch chan channel no column pt capteur sonde voie canal sonda kanal "
    "input data fuhler nr 通道 探头 传感器",
    # These say how hard a control loop works. MV is its manipulated variable, and OP its output.
    "output": "output outp mv op demand duty dutycycle power pwr effort "
    "sortie commande puissance salida potencia demanda "
    "stell stellgrad stellgrosse stellgroesse ausgang ausgangs leistung "
    "输出 輸出 出力 控制量 调节量 操作量 功率 开度",
    "humidifier": "humidifier humidify humidifying humidification steam humidificateur humidificador "
    "befeuchter befeuchtung befeuchtungs 加湿 加濕",
    "heater": "heater heat heating htr chauffage calefaccion calefactor heiz heizung heizungs 加热 加熱",
    "loop": "pid regulation regler",
    # These go with a humidity or a temperature that is not that of the air in the chamber.
    "other": "ratio def deficit abs absolute specific mixing generator supply inlet min max minimum maximum "
    "alarm limit high low upper lower valve dew dewpoint wet leaf soil water "
    "tank wall surface battery cpu board compressor evaporator duct pipe specimen "
    "cool cooler cooling dehum dehumidifier dehumidify dehumidification "
    "dev deviation std error status tolerance forecast predicted count "
    "vanne ecart erreur alarme seuil limite mini maxi "
    "absolue rosee humide "
    "eau paroi valvula desviacion alarma minima maxima minimo maximo absoluta rocio "
    "humedo agua pared ventil "
    "abweichung fehler grenze grenzwert absolut taupunkt taupkt feuchtkugel wasser wand zuluft "
    "绝对 露点 湿球 水 上限 下限 报警 偏差 制冷 除湿 "
    "最大 最小 最高 最低 土壤 状态",
    "elsewhere": "lobby hall hallway corridor office warehouse storage workshop basement kitchen garage "
    "couloir bureau entrepot atelier accueil pasillo oficina almacen taller vestibulo "
    "flur buro lager halle werkstatt keller foyer 大厅 大堂 走廊 办公室 仓库 库房 车间",
}
# These count only as words of their own.
FILLERS = frozenset("of the de du del la le l d der".split())  # noqa: SIM905

CHINESE_TANKS = {
    "露点水箱": "dew_tank",
    "控湿水箱": "dew_tank",
    "控温水箱": "temp_tank",
    "恒温水箱": "temp_tank",
}
EXTREME_WORDS = ("min(?:imum|im[ao]|i)?|最小|最低", "max(?:imum|im[ao]|i)?|最大|最高")
MEAN_WORDS = "avg|average|mean|moyenne|moy|media|promedio|mittel|wert|平均|值"
DOOR = (
    "(?:chamber|kammer|etat|estado|箱|舱)?(?:door|porte|puerta|tur|tuer|ture|门)"
    "(?:open|state|status|switch|contact|ouverte|abierta|offen|kontakt|状态|开关|磁)?"
)

# INSTRUMENT is the whole header of a column that says which instrument or place a row is from.
_WHICH = "id|no|n|nr|num|number|numero|nummer|name|nom|nombre|code|de|del|du|la|unit|编号|名称|地址|号"
INSTRUMENT = (
    f"(?:{_WHICH})*(?:probe|sensor|(?:data)?logger|device|instrument|channel|ch|node|station|transmitter|source"
    "|location|position|room|site|zone|chamber|cabinet|serial|sn|mac|address|addr|slave|entity|topic|tag|id|name"
    "|unit|dev|mote|box|shelf|rack|port|point|messpunkt|机号|机台"
    "|sonde|capteur|appareil|enregistreur|voie|emplacement|lieu|salle|piece|enceinte|chambre|serie"
    "|sonda|dispositivo|equipo|registrador|canal|ubicacion|lugar|sala|camara"
    "|fuhler|gerate?|kanal|messstelle|standort|ort|raum|kammer|serien"
    f"|探头|传感器|设备|仪器|记录仪|通道|测点|节点|位置|房间|试验箱|序列)+(?:{_WHICH})*"
)

# A log in long form has one column of values, and others that say what each row's value is.
VALUE = r"(?:value|val|state|reading|mean|data|payload|(?:mess)?wert|valeur|valor|数值|测量值|值)\d*"
QUANTITY = (
    "entity(?:id)?|field|measurement|metric|parameter|variable|quantity|tag(?:name)?|topic"
    "|(?:mess)?gro(?:ss|ß)e|grandeur|paramètre|parámetro|参数|变量|指标"
)
